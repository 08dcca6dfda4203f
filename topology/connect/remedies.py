"""Advice that is the same for every connector."""

CHECK_ADDRESS = "Check the host and port, and that the server is running."


def with_remedy(outage: str) -> str:
    """A refused connection is as often a wrong port as a server that is down."""
    return f"{outage.rstrip('.')}. {CHECK_ADDRESS}" if "Connection refused" in outage else outage


def turn_tls_on(option_to_do_without: str) -> str:
    return f"Turn TLS on there, or add ?{option_to_do_without} to the URL if that network is trusted."


def trust_it(authority_option: str, option_to_do_without: str) -> str:
    return (
        f"Use the host name in its certificate, and name its authority with ?{authority_option}=FILE. "
        f"If that network is trusted, ?{option_to_do_without} encrypts and checks nothing."
    )
