"""Fill the HTML templates. Everything is escaped."""

from functools import cache
from typing import Any

import jinja2

from graphmod.store.text_tables import shown


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("graphmod.pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["shown"] = shown
    return environment


def render(template: str, **values: Any) -> bytes:
    return _environment().get_template(f"{template}.html.jinja").render(**values).encode()
