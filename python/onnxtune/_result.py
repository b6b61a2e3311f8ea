"""What all results have, and how their files are kept."""

import html
import shutil
import tempfile
from pathlib import Path
from typing import Any, Literal

from onnxtune._arrays import Feed
from onnxtune._errors import InputError, without_scratch
from onnxtune._record import Record
from onnxtune._types import StrPath


def install(files: dict[Path, Path], overwrite: bool, inputs: list[Path]) -> None:
    """Copies to each key its value. Nothing is half written, and no input is replaced."""
    for place, source in files.items():
        if not source.is_file():
            raise InputError(f"{source}: is gone, so it cannot be saved")
        if place.exists() and any(one.exists() and place.samefile(one) for one in inputs):
            raise InputError(f"{place}: is an input; save the result somewhere else")
        if place.is_dir() or (place.exists() and not overwrite):
            raise InputError(
                f"{place}: exists; give another name, or overwrite=True", ["overwrite"]
            )
    for place, source in files.items():
        place.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".onnxtune-", dir=place.parent) as staging:
            Path(shutil.copyfile(source, Path(staging, place.name))).replace(place)


def copies_of(folder: Path, into: Path) -> dict[Path, Path]:
    names = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return {into / name: folder / name for name in names}


class SavedModel(Record):
    path: Path | None = None
    """None if no model was written."""
    _folder: Path | None = None
    _inputs: list[Path]

    def save(self, path: StrPath, *, overwrite: bool = False) -> Path:
        """Copies the model to a file or into a folder, and returns the path of its ONNX file."""
        path = Path(path)
        if self.path is None:
            raise InputError("no model was written; the result's `failure` says why")
        weights = self.path.with_name(self.path.name + ".data")
        if path.suffix != ".onnx" and self._folder:
            install(copies_of(self._folder, path), overwrite, self._inputs)
            return path / self.path.relative_to(self._folder)
        if path.suffix != ".onnx":
            path /= self.path.name
        elif self._folder and len(list(self._folder.rglob("*.onnx"))) > 1:
            raise InputError(f"{path}: the model has several graphs, so save it to a folder")
        elif weights.exists() and path.name != self.path.name:
            raise InputError(f"{path}: the model refers to {weights.name}, so save it to a folder")
        files = {path.with_name(weights.name): weights} if weights.exists() else {}
        install(files | {path: self.path}, overwrite, self._inputs)
        return path


class Result(Record):
    """Prints as its summary, shows in a notebook as its report, and is false if it failed."""

    outcome: Literal["done", "check_failed", "stopped", "engine_failed"]
    failure: str | None
    """One line on why the outcome is not "done"."""
    warnings: list[str]
    summary: str
    json: dict[str, Any]
    """What `--json` prints."""
    folder: Path | None = None
    """That holds its files, if it has any."""
    _inputs: list[Path]

    def __init__(self, fields: dict[str, Any]) -> None:
        super().__init__(fields)
        self.json, self.warnings = fields, fields.get("warnings", [])

    def _finish(
        self,
        summary: str,
        failure: str | None,
        outcome: Any,
        folder: Path | None,
        inputs: list[Path],
    ) -> None:
        """Adds what the JSON lacks, and tells each model in it where its files are."""
        self.summary, self.outcome = without_scratch(summary), outcome
        self.failure = without_scratch(failure) if failure else None
        self.folder, self._inputs = folder, inputs
        for pick in getattr(self, "picks", {}).values():
            pick._inputs = inputs
            if folder and pick.file:
                pick.path, pick._folder = folder / pick.file, pick.folder and folder / pick.folder
        if isinstance(model := getattr(self, "output", None), SavedModel):
            self.folder, model._folder, model._inputs = None, vars(model)["folder"], inputs
        for one in getattr(self, "runs", []):
            if getattr(one, "run", None) is not None:
                own = "check_failed" if one.failure else "done"
                one.run._finish("", one.failure, own, one.folder, inputs)

    def __bool__(self) -> bool:
        return self.outcome == "done"

    def __repr__(self) -> str:
        return self.summary.rstrip("\n") or self.failure or ""

    def _repr_html_(self) -> str | None:
        page = getattr(self, "page", None) or (self.folder and self.folder / "report.html")
        if not page or not page.is_file():
            return None
        # In a frame, so that its styles and the notebook's keep apart.
        source = html.escape(page.read_text(encoding="utf-8"))
        size = "width: 100%; height: 720px; border: 0; resize: vertical"
        return f'<iframe sandbox="allow-scripts" style="{size}" srcdoc="{source}"></iframe>'

    def save(self, path: StrPath, *, overwrite: bool = False) -> Path:
        """Copies its files to a folder; or the model of `quantize`, as that model's `save` does."""
        if isinstance(model := getattr(self, "output", None), SavedModel):
            return model.save(path, overwrite=overwrite)
        if self.folder is None or not self.folder.is_dir():
            raise InputError("this result has no files; its `json` holds all of it")
        if Path(path).suffix == ".onnx":
            raise InputError(
                f"{path}: a result is a folder; for one model, save one of its `picks`"
            )
        install(copies_of(self.folder, Path(path)), overwrite, self._inputs)
        return Path(path)


class Outputs(Result):
    arrays: list[Feed]
    """What the model gave for each sample."""
