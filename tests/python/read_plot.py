"""Reads an SVG file's texts and a table's rows, and lists the cells of every table that would be formulas."""

import csv
import json
import sys
from xml.etree import ElementTree


def rows_of(path, delimiter):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter=delimiter))


def is_formula(cell):
    return cell.lstrip().startswith(("=", "+", "-", "@")) and not cell[1:2].isdigit()


picture, *tables = sys.argv[1:]
texts = [(element.text or "").strip() for element in ElementTree.parse(picture).iter()]
# A spreadsheet splits at any of these, by its locale.
cells = [cell for table in tables for delimiter in ",;\t" for row in rows_of(table, delimiter) for cell in row]
formulas = [cell for cell in cells if is_formula(cell)]
print(json.dumps({"texts": [text for text in texts if text], "rows": rows_of(tables[0], ","), "formulas": formulas}))
