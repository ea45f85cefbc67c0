"""Mouth crops by MediaPipe Face Mesh. Runs in an environment of its own: OUT_FOLDER CLIP..."""

import sys
from pathlib import Path

import cv2
import mediapipe
import numpy as np

POINTS = [33, 263, 2, 13]  # outer eye corners, base of the nose, middle of the lips
IN_CROP = np.float32([(7.2, -19.4), (81.4, -20.2), (43.6, 23.5), (44, 44)])

with mediapipe.solutions.face_mesh.FaceMesh() as mesh:
    for clip in sys.argv[2:]:
        video, crops = cv2.VideoCapture(clip), []
        while (frame := video.read()[1]) is not None:
            faces = mesh.process(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)).multi_face_landmarks
            if faces:
                marks = [faces[0].landmark[index] for index in POINTS]
                points = np.float32([(mark.x, mark.y) for mark in marks]) * frame.shape[1::-1]
                matrix, _ = cv2.estimateAffinePartial2D(points, IN_CROP, method=cv2.LMEDS)
                grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
                crops.append(cv2.warpAffine(grey, matrix, (88, 88)))
        np.save(Path(sys.argv[1]) / Path(clip).stem, np.array(crops))
