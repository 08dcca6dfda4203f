"""The spout's filters, and the stream that each topic goes to."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from topology.api.errors import BadSetting, GraphError
from topology.api.tuples import DEFAULT_STREAM
from topology.connect.mqtt.topics import fault_in_filter, matches, may_overlap
from topology.connect.settings import REFERENCE, expand

Filters = str | Sequence[str]


def checked_filters(filters: Filters) -> list[str]:
    listed = [filters] if isinstance(filters, str) else filters
    if not (isinstance(listed, list | tuple) and listed and all(isinstance(it, str) for it in listed)):
        slip = " Give names of streams as streams={...}." if isinstance(filters, Mapping) else ""
        raise GraphError(f"MqttSpout: a filter is like 'home/#', or a list of those, not {filters!r}.{slip}")
    _require_sound(listed, GraphError)
    return list(listed)


def checked_streams(streams: Mapping[str, Filters] | None) -> dict[str, list[str]]:
    if not isinstance(streams, Mapping | None) or not all(isinstance(it, str) and it for it in streams or ()):
        raise GraphError(f"MqttSpout: streams is like {{'lamps': 'home/+/lamp'}}, not {streams!r}.")
    for stream in streams or ():
        if set(stream) & set("/+#"):
            raise GraphError(f"MqttSpout: {stream!r} looks like a filter. Entries read 'stream': 'filter'.")
    return {stream: checked_filters(filters) for stream, filters in (streams or {}).items()}


def require_reachable(streams: Mapping[str, Sequence[str]], subscribed: Sequence[str]) -> None:
    """After a slip in a stream's filter, its messages would go to the default stream, and end there."""
    for stream, filters in streams.items():
        for filter in filters:
            if not any(may_overlap(filter, it) or REFERENCE.search(filter + it) for it in subscribed):
                raise GraphError(
                    f"MqttSpout: the stream {stream!r} wants {filter!r}, but no such topic is in the "
                    f"subscription to {subscribed}. Topics are case-sensitive, and written in full."
                )


def expanded(filters: Sequence[str]) -> list[str]:
    filled = list(dict.fromkeys(map(expand, filters)))
    _require_sound(filled, BadSetting)
    return filled


def router(streams: Mapping[str, Sequence[str]]) -> Callable[[str], str]:
    """Gives the first stream with a filter that matches a topic, or else the default one."""
    routes = [(filter, stream) for stream, filters in streams.items() for filter in expanded(filters)]

    @lru_cache(16_384)
    def stream_of(topic: str) -> str:
        return next((stream for filter, stream in routes if matches(filter, topic)), DEFAULT_STREAM)

    return stream_of


def _require_sound(filters: Sequence[str], kind: type[Exception]) -> None:
    for filter in filters:
        if fault := fault_in_filter(filter):
            raise kind(f"MqttSpout: {filter!r} cannot be a filter: {fault}.")
