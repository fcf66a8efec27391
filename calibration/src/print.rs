//! The targets as a PDF, at their true size.

use pdf_writer::{Content, Finish, Name, Pdf, Rect, Ref, Str};

use crate::Target;

/// In millimetres. It fits both A4 and US Letter, so no printer has a reason to shrink it.
const PAGE: [f64; 2] = [279.0, 210.0];
/// The least that is left around a pattern, in millimetres.
const MARGIN: f64 = 14.0;
const POINTS_PER_MM: f64 = 72.0 / 25.4;
const FONT: Name = Name(b"F");
/// The distance from the base line, which is laid against the robot, to the pattern, in metres.
pub(crate) const BASE_LINE_GAP: f64 = 0.008;

/// A PDF file of `target`, or why it does not fit on a page. None gives [`Target::board`] and [`Target::marker`].
pub fn to_pdf(target: Option<Target>) -> Result<Vec<u8>, String> {
    let pages = match target {
        Some(target) => vec![Page::of(&target, "Keep it flat.")?],
        None => vec![board_page()?, marker_page()?],
    };
    let ([catalog, tree, font], mut pdf) = ([1, 2, 3].map(Ref::new), Pdf::new());
    let page_id = |index: usize| Ref::new(4 + 2 * index as i32);
    pdf.catalog(catalog).pages(tree);
    pdf.pages(tree).kids((0..pages.len()).map(page_id)).count(pages.len() as i32);
    pdf.type1_font(font).base_font(Name(b"Helvetica"));
    for (index, Page { content, .. }) in pages.into_iter().enumerate() {
        let ([width, height], drawing) = (PAGE.map(points), page_id(index).next());
        let mut page = pdf.page(page_id(index));
        page.media_box(Rect::new(0.0, 0.0, width, height)).parent(tree).contents(drawing);
        page.resources().fonts().pair(FONT, font);
        page.finish();
        pdf.stream(drawing, &content.finish());
    }
    Ok(pdf.finish())
}

fn board_page() -> Result<Page, String> {
    let mut page = Page::of(&Target::board(), "Fold on the top line; lay that against the base, arrow at its middle.")?;
    let ([left, top], middle) = (page.corner, PAGE[0] / 2.0);
    let line = top - BASE_LINE_GAP * 1e3;
    page.stroke(&[[left, line], [PAGE[0] - left, line]]);
    page.stroke(&[[middle - 2.0, line + 3.0], [middle, line], [middle + 2.0, line + 3.0]]);
    Ok(page)
}

fn marker_page() -> Result<Page, String> {
    let marker = Target::marker();
    let mut page = Page::of(&marker, "Cut it out, glue it to card, and tape it to the outside of the moving jaw.")?;
    let [left, top] = page.corner.map(|at| at - marker.margin() * 1e3);
    let [right, bottom] = [PAGE[0] - left, PAGE[1] - top];
    page.stroke(&[[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]);
    Ok(page)
}

/// Drawn in millimetres from the top left.
struct Page {
    content: Content,
    /// The pattern's top left corner.
    corner: [f64; 2],
}

impl Page {
    fn of(target: &Target, advice: &str) -> Result<Self, String> {
        let [width, height] = target.size().map(|metres| metres * 1e3);
        let corner @ [left, top] = [(PAGE[0] - width) / 2.0, (PAGE[1] - height) / 2.0];
        if left.min(top) < MARGIN {
            let [across, down] = PAGE.map(|side| side - 2.0 * MARGIN);
            return Err(format!("its pattern is {width:.0}×{height:.0} mm, and a page has room for {across}×{down}"));
        }
        let mut content = Content::new();
        for [x, y, side] in target.black_squares().iter().map(|square| square.map(|metres| metres * 1e3)) {
            content.rect(points(left + x), points(PAGE[1] - top - y - side), points(side), points(side));
        }
        content.fill_nonzero();
        let caption = format!("Print at 100%: the pattern must measure {width:.0} by {height:.0} mm. {advice}");
        content.begin_text().set_font(FONT, 8.0).next_line(points(20.0), points(6.0));
        content.show(Str(caption.as_bytes())).end_text();
        Ok(Self { content, corner })
    }

    fn stroke(&mut self, path: &[[f64; 2]]) {
        let mut places = path.iter().map(|[x, y]| (points(*x), points(PAGE[1] - y)));
        places.next().into_iter().for_each(|(x, y)| _ = self.content.set_line_width(0.5).move_to(x, y));
        places.for_each(|(x, y)| _ = self.content.line_to(x, y));
        self.content.stroke();
    }
}

fn points(millimetres: f64) -> f32 {
    (millimetres * POINTS_PER_MM) as f32
}
