"""Render the Jinja templates."""

import base64
from typing import Any

import jinja2


def render_template(template: str, **values: Any) -> str:
    """Return the file `template` rendered with `values`, which are HTML-escaped unless the template opts out."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("optbench.reports"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["to_data_url"] = _encode_data_url
    return environment.get_template(template).render(**values)


def _encode_data_url(svg: str) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
