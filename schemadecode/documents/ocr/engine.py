"""RapidOCR's two models: one finds lines of text, and one reads them."""

from __future__ import annotations

from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import cv2
import numpy as np
from rapidocr import RapidOCR

_MOST_PIXELS = 2_000_000  # that the finder is given. Its memory grows with them
_LEAST_SIDE = 640


class Letter(NamedTuple):
    text: str
    place: float  # of its middle, as a share of the line's length
    confidence: float
    begins_word: bool


@cache
def _engine() -> Any:
    """The models are named, so that nothing is ever downloaded. Each reader has a process and a thread."""
    cv2.setNumThreads(1)
    models = files("rapidocr") / "models"
    return RapidOCR(
        params={
            "Global.log_level": "critical",
            "Global.use_preprocess_img": False,
            "Global.use_vertical_padding": False,
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
            "Det.model_path": str(models / "PP-OCRv6_det_small.onnx"),
            "Det.limit_side_len": 32,
            "Det.box_thresh": 0.4,
            "Det.max_candidates": 5000,
            "Rec.model_path": str(models / "PP-OCRv6_rec_small.onnx"),
            "Rec.rec_img_shape": [3, 48, 64],
            "Rec.rec_batch_num": 1,
        }
    )


def find_lines(image: np.ndarray) -> np.ndarray:
    """The four corners of each, clockwise from the top left."""
    height, width = image.shape[:2]
    scale = min((_MOST_PIXELS / (height * width)) ** 0.5, max(1, min(_LEAST_SIDE / min(height, width), 3)))
    size = max(round(width * scale), 32), max(round(height * scale), 32)
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    found = getattr(_engine()(small, use_det=True, use_cls=False, use_rec=False), "boxes", None)
    return np.zeros((0, 4, 2)) if found is None else found * [width / size[0], height / size[1]]


def read_line(image: np.ndarray) -> list[Letter]:
    found = _engine()(image, use_det=False, use_cls=False, use_rec=True, return_word_box=True)
    if not getattr(found, "txts", None) or not found.txts[0].strip():
        return []
    text, about = found.txts[0], found.word_results[0]
    columns = [column for word in about.word_cols for column in word]
    letters = [at for at, letter in enumerate(text) if not letter.isspace()]
    return [
        Letter(
            text[at], (column + 0.5) / about.line_txt_len, about.confs[at], not at or text[at - 1].isspace()
        )
        for at, column in zip(letters, columns, strict=True)
    ]
