"""The plugin, as the zip that WordPress installs. It holds no secret."""

from importlib.resources import files
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from tiendas import __version__


def write_plugin(path: Path) -> None:
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for source in files("ecommerce.woocommerce").joinpath("plugin").iterdir():
            text = source.read_text("utf-8")
            text = text.replace("Version: 0.0.0", f"Version: {__version__}")
            archive.writestr(f"tiendas/{source.name}", text)
