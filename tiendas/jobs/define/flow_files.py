"""Flow files, the `*.params.toml` around them, and the project that they make up."""

import re
from hashlib import blake2s
from os.path import abspath
from pathlib import Path

from tiendas.jobs.define.flow import Flow
from tiendas.jobs.define.settings import located, shaped
from tiendas.jobs.model.limits import MAX_PARAMS_BYTES, as_data
from tiendas.jobs.model.specs import Layer, Values
from tiendas.jobs.planning.params import refuse_reserved
from tiendas.model.errors import BadInput
from tiendas.settings.toml import read_text, read_toml

FLOWS = "flows"
PARAMS_ENDING = ".params.toml"


def flow_files(config_folder: Path) -> dict[str, Path]:
    """Those of the config's flows folder, by the name of their flow."""
    root = config_folder / FLOWS
    files = [each for each in _files(root, "**/*.toml") if not each.name.endswith(PARAMS_ENDING)]
    return {_name(each, root): each for each in files}


def project_files(config_folder: Path) -> list[Path]:
    return _files(config_folder / FLOWS, "**/*.toml")


def load_flows(config_folder: Path) -> tuple[dict[str, Flow], dict[str, str]]:
    """Every flow of the config by name, and what is wrong with those that do not load."""
    flows, problems, known = {}, {}, project(config_folder / FLOWS)
    for name, path in flow_files(config_folder).items():
        try:
            flows[name] = _load(path, known)
        except BadInput as error:
            problems[name] = str(error)
    return flows, problems


def load_flow(file: str | Path, config_folder: Path | None = None) -> Flow:
    """With a config folder, `file` may also be the name of one of its flows."""
    path = Path(file)
    if config_folder and not path.is_file():
        path = flow_files(config_folder).get(str(file).removesuffix(".toml"), path)
    return _load(path, None)


def _load(path: Path, known_project: tuple[str, str] | None) -> Flow:
    settings, whole = read_toml(path), Path(abspath(path))
    root = next((each for each in whole.parents if each.name == FLOWS), whole.parent)
    folders = [each for each in reversed(whole.parents) if each.is_relative_to(root)]
    params_files = [each for folder in folders for each in _files(folder, f"*{PARAMS_ENDING}")]
    layers = [_layer(each, root) for each in params_files]
    with located(path):
        steps = shaped(settings.pop("steps", {}), Values, "steps")
        shorthand = settings.pop("arrange", [])
        flow = Flow(_name(whole, root), **settings)
        for name, step in steps.items():
            flow.step(name, **shaped(step, Values, f"steps.{name}"))
        flow.arrange(shorthand).graph()
    flow.file, flow.base.layers = path, layers + flow.base.layers
    # Any other folder may hold a great deal that has nothing to do with flows.
    members = None if root.name == FLOWS else [*params_files, whole]
    flow.base.project, flow.base.version = known_project or project(root, members)
    return flow


def project(root: Path, files: list[Path] | None = None) -> tuple[str, str]:
    """Its name and version."""
    digest = blake2s(digest_size=6)
    for path in _files(root, "**/*.toml") if files is None else files:
        try:
            digest.update(ascii((path.relative_to(root).as_posix(), read_text(path))).encode())
        except BadInput:  # it is no reason to hold the other flows back
            continue
    return _as_word(root.name), digest.hexdigest()


def _files(folder: Path, pattern: str) -> list[Path]:
    found = [each for each in folder.glob(pattern) if not each.name.startswith(".")]
    return sorted(each for each in found if each.is_file())


def _name(path: Path, root: Path) -> str:
    return _as_word(".".join(path.relative_to(root).with_suffix("").parts))


def _as_word(text: str) -> str:
    return re.sub(r"[^\w.-]", "-", text)[-64:].lstrip(".-") or "flow"


def _layer(path: Path, root: Path) -> Layer:
    values = read_toml(path)
    if list(values) == ["params"] and isinstance(values["params"], dict):  # as a flow has them
        values = values["params"]
    values = as_data(values, str(path), MAX_PARAMS_BYTES)
    refuse_reserved(values, str(path))
    return Layer(path.relative_to(root).as_posix().encode(errors="replace").decode(), values)
