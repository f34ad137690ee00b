"""Parameters of the JSON routes. Ids go in the query, as a browser resolves ".." in a path."""

from __future__ import annotations

from typing import Annotated

from fastapi import Query

Count = Annotated[int, Query(ge=1)]
Offset = Annotated[int, Query(ge=0)]
