"""Sorts the driver's errors into the three kinds of failure."""

import re

import cassandra
from cassandra.cluster import NoHostAvailable
from cassandra.connection import ConnectionException
from cassandra.protocol import ErrorMessage, RequestValidationException, ServerError

from topology.api.errors import BadRecord, BadSetting, TopologyError, Unavailable
from topology.connect.cassandra.url import Settings
from topology.connect.remedies import turn_tls_on

_REFUSALS = (cassandra.RequestValidationException, RequestValidationException)
_OUTAGES = (cassandra.DriverException, cassandra.RequestExecutionException, ConnectionException, ErrorMessage)
# The driver raises AuthenticationFailed also when the replicas that hold the passwords are down.
_BAD_LOGIN = re.compile("Bad credentials|requires authentication")
# A node refuses these whatever the row is.
_BAD_REQUEST = re.compile("consistency level|ConsistencyLevel", re.IGNORECASE)
# A guardrail calls every write invalid until there is room again.
_FULL_DISK = "disk usage exceeds failure threshold"
# Every name that we send was read from the catalog. If it has really gone, the next reading will say so.
_UNKNOWN_NAME = re.compile(
    r"(keyspace|table) \S+ does(n't| not) exist|unconfigured table|undefined column", re.IGNORECASE
)


def diagnose(error: Exception, settings: Settings) -> Exception:
    """A plain `TopologyError` may be a row's fault or a node's. One of no known kind comes back as it is."""
    if isinstance(error, NoHostAvailable):
        causes = list(error.errors.values())
        wrong = next(filter(None, (_wrong_setting(cause, settings) for cause in causes)), None)
        reason = f"{settings} cannot be reached" + (f": {_words(causes[0])}" if causes else ".")
        return wrong or Unavailable(reason, nothing_written=True)
    if isinstance(error, cassandra.Unavailable):
        return Unavailable(
            f"{settings} has {error.alive_replicas} of the {error.required_replicas} replicas that "
            f"{settings.consistency} needs. Start more nodes, or lower the keyspace's replication factor.",
            nothing_written=True,
        )
    if isinstance(error, cassandra.UnresolvableContactPoints):
        return Unavailable(f"{settings} cannot be reached: the name is not known.", nothing_written=True)
    if isinstance(error, cassandra.WriteFailure | ServerError):
        return TopologyError(f"{settings} failed to write, and only its log says why: {_words(error)}")
    if wrong := _wrong_setting(error, settings):
        return wrong
    if isinstance(error, _REFUSALS) and _FULL_DISK in str(error):
        return Unavailable(f"{settings} takes no writes: {_words(error)}", nothing_written=True)
    if isinstance(error, _REFUSALS) and _UNKNOWN_NAME.match(_words(error)):
        return Unavailable(
            f"the nodes of {settings} differ on the schema: {_words(error)}", nothing_written=True
        )
    if isinstance(error, _REFUSALS):
        return BadRecord(f"Cassandra refused it: {_words(error)}")
    if isinstance(error, (*_OUTAGES, OSError)):
        return Unavailable(f"{settings} did not confirm: {_words(error)}")
    return error


def _wrong_setting(error: Exception, settings: Settings) -> BadSetting | None:
    if isinstance(error, cassandra.AuthenticationFailed) and _BAD_LOGIN.search(str(error)):
        cause = "check the user and the password" if settings.user else "the URL needs user:password@"
        return BadSetting(f"{settings} refused the login: {cause}.")
    if isinstance(error, cassandra.Unauthorized) and "Unable to perform" not in str(error):
        return BadSetting(f"{settings} refused: {_words(error)}")
    if isinstance(error, _REFUSALS) and _BAD_REQUEST.search(str(error)):
        return BadSetting(f"{settings} refused consistency={settings.consistency}: {_words(error)}")
    if isinstance(error, OSError) and "CERTIFICATE_VERIFY_FAILED" in str(error):
        return BadSetting(f"the certificate of {settings} is not trusted. Check the URL's cafile: {error}")
    if isinstance(error, OSError) and "WRONG_VERSION_NUMBER" in str(error):
        return BadSetting(f"{settings} does not speak TLS. {turn_tls_on('tls=off')}")
    return None


def _words(error: Exception) -> str:
    told = re.search(r'message="(.*)"', str(error), re.DOTALL)
    return told[1] if told else str(error) or type(error).__name__
