"""A cache that belongs to one scene, and is freed with it."""

from collections.abc import Callable
from functools import lru_cache, partial, wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def remembered(most: int | None = None) -> Callable[[Function], Function]:
    """Keep a function's last `most` results, or all, on the scene that is its first argument."""

    def decorate(function: Function) -> Function:
        @wraps(function)
        def cached(scene: object, *arguments: Any) -> Any:
            caches = vars(scene).setdefault("_caches", {})
            if function not in caches:
                caches[function] = lru_cache(most)(partial(function, scene))
            return caches[function](*arguments)

        return cast(Function, cached)

    return decorate
