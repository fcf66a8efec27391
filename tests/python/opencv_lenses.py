"""Writes lenses with OpenCV's own FileStorage, and prints where OpenCV projects some points through each."""

import json

import cv2
import numpy as np

MATRIX = np.array([[520.5, 0, 322.25], [0, 518.75, 241.5], [0, 0, 1]])
LENSES = {
    "plumb-bob.yml": [-0.28, 0.07, 0.002, -0.001, 0.04],
    "rational.xml": [0.5, -0.3, 0.001, 0.002, 0.02, 0.8, -0.2, 0.05],
    "fisheye.json": [-0.03, 0.012, -0.006, 0.001],
}

rng = np.random.default_rng(0)
still = np.zeros(3)
results = {}
for name, terms in LENSES.items():
    distortion = np.array(terms)
    storage = cv2.FileStorage(name, cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 640)
    storage.write("image_height", 480)
    storage.write("camera_matrix", MATRIX)
    storage.write("distortion_coefficients", distortion.reshape(-1, 1))
    storage.release()

    is_fisheye = name.startswith("fisheye")
    directions = rng.uniform(-1, 1, (200, 2)) * (3 if is_fisheye else 0.6)
    points = np.column_stack([directions, np.ones(200)]).reshape(-1, 1, 3)
    project = cv2.fisheye.projectPoints if is_fisheye else cv2.projectPoints
    pixels, _ = project(points, still, still, MATRIX, distortion)
    results[name] = np.column_stack([directions, pixels.reshape(-1, 2)]).tolist()
print(json.dumps(results))
