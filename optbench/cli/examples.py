"""The example configs that `optbench init` copies."""

import shutil
from pathlib import Path

from optbench.errors import InputError, match_name

# A wheel contains configs/ inside the package. In a checkout it is next to the package.
_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_IS_WHEEL = (_PACKAGE_DIRECTORY / "configs").is_dir()
_EXAMPLE_DIRECTORY = (_PACKAGE_DIRECTORY if _IS_WHEEL else _PACKAGE_DIRECTORY.parent) / "configs"


def find_examples() -> dict[str, Path]:
    """Return the path of each example config, by name."""
    return {path.stem: path for path in sorted(_EXAMPLE_DIRECTORY.rglob("*.yaml"))}


def copy_example(name: str) -> list[Path]:
    """Copy the example config `name`, and the files that it references, to the working directory.

    Return the new paths, with the config first. If any of them exists, raise `InputError` and copy nothing.
    """
    examples = find_examples()
    config_path = examples[match_name("example", name.removesuffix(".yaml"), examples)]
    config_text = config_path.read_text("utf-8")
    referenced_paths = [path for path in config_path.parent.iterdir() if f"./{path.name}" in config_text]
    sources = [config_path, *referenced_paths]
    for source in sources:
        if Path(source.name).exists():
            raise InputError(f"{source.name} exists already. Move it, or run this command in another directory.")
    return [Path(shutil.copyfile(source, source.name)) for source in sources]
