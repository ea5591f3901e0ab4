"""A cache for each instance of a class that has a cached method."""

import threading
import weakref

from fntools._run.cache import Cache

_MAX_HELD = 128


class InstanceCaches:
    def __init__(self, ttl: float | None) -> None:
        self._ttl = ttl
        self._lock = threading.Lock()
        # By identity, as instances may be equal or unhashable. Nothing is stored on the instance:
        # a copy of it would share that.
        self._caches: dict[int, Cache] = {}
        self._held: list[object] = []

    def of(self, instance: object) -> Cache:
        with self._lock:
            cache = self._caches.get(id(instance))
            if cache is None:
                cache = self._caches[id(instance)] = Cache(self._ttl)
                try:
                    weakref.finalize(instance, self._caches.pop, id(instance), None)
                except TypeError:  # It has slots. Holding it keeps its id from being used again.
                    self._held.append(instance)
                    if len(self._held) > _MAX_HELD:
                        del self._caches[id(self._held.pop(0))]
            return cache
