"""The packages that only an extra installs. Ask for one before the work that leads up to its use."""

from __future__ import annotations

from importlib.util import find_spec

from ..errors import SettingsError

# As they are imported.
EXTRAS = {
    "documents": ("pypdfium2", "docx", "mammoth", "selectolax", "tinycss2", "w3lib", "spellchecker", "PIL"),
    "fit": ("peft",),
    "fsm": ("outlines_core", "interegular"),
    "images": ("PIL",),
    "ocr": ("rapidocr", "onnxruntime"),
    "ray": ("ray",),
    "reports": ("matplotlib",),
    "server": ("starlette", "uvicorn", "prometheus_client"),
    "tables": ("pyarrow", "openpyxl", "defusedxml"),
}


def require(extra: str, purpose: str, *modules: str) -> None:
    """`modules` are those that the purpose needs, where that is not the whole extra."""
    for name in modules or EXTRAS[extra]:
        if not find_spec(name):
            raise SettingsError(f"{purpose} needs {name}: {how_to_install(extra)}")


def how_to_install(extra: str) -> str:
    return f"install the extra `{extra}`, with pip install '.[{extra}]' in schemadecode's folder"
