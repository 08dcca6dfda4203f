"""Tells a wrong setting from an outage, among pika's errors."""

import ssl
from collections.abc import Iterator

from pika import exceptions, spec
from pika.adapters.utils.connection_workflow import AMQPConnectionWorkflowFailed, AMQPConnectorPhaseErrorBase

from topology.api.errors import BadSetting, Unavailable
from topology.connect.remedies import with_remedy

_REFUSALS = {spec.ACCESS_REFUSED, spec.RESOURCE_LOCKED, spec.NOT_ALLOWED, spec.NOT_IMPLEMENTED}
# These have a refusal's code, but pass: another consumer leaves, or a connection closes.
_PASSING = ("in exclusive use", "limit (")
_UNENCODABLE = (exceptions.ShortStringTooLong, exceptions.UnsupportedAMQPFieldException)
_PORT_HINT = "Is that the port of the management pages, or one that expects TLS (amqps://)?"


def diagnose(error: BaseException, address: str) -> BadSetting | Unavailable:
    *_, root = _causes(error)
    if isinstance(root, exceptions.ConnectionClosedByBroker | exceptions.ChannelClosedByBroker):
        is_final = root.reply_code in _REFUSALS and not any(words in root.reply_text for words in _PASSING)
        return (BadSetting if is_final else Unavailable)(f"the broker at {address} says: {root.reply_text}")
    if isinstance(root, ssl.SSLError) and root.errno == ssl.SSL_ERROR_SSL and "EOF" not in str(root):
        return BadSetting(f"TLS with the broker at {address} failed: {root}")
    if isinstance(root, exceptions.MessageBodyTooLargeError):
        return BadSetting(f"a message is over the 64 MiB that a field may have. It stays queued. {root!r}")
    if isinstance(root, exceptions.FrameTooLargeError):  # How pika reads the reply of another protocol.
        return Unavailable(f"what answers at {address} does not speak AMQP. {_PORT_HINT}")
    if isinstance(root, _UNENCODABLE):
        return BadSetting(f"a name, key or header does not fit AMQP: {root!r}")
    return Unavailable(with_remedy(f"no link to the broker at {address}: {str(root) or repr(root)}"))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """pika wraps errors in four ways."""
    while error:
        yield error
        if isinstance(error, AMQPConnectionWorkflowFailed):
            error = error.exceptions[-1]
        elif isinstance(error, AMQPConnectorPhaseErrorBase):
            error = error.exception
        else:
            error = error.__cause__ or next((it for it in error.args if isinstance(it, Exception)), None)
