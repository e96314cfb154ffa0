"""Calls to a server, which are repeated while they fail for a passing reason."""

import errno
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING, TypeVar

from feedline.runtime.file_systems import causes, status_of, translate_errors
from feedline.runtime.threads import pause, stop_if_given_up

if TYPE_CHECKING:
    from tenacity import RetryCallState

ATTEMPTS = 8
FIRST_WAIT_SECONDS = 0.25
LONGEST_WAIT_SECONDS = 60
GIVE_UP_SECONDS = 180

# By name, since each client has classes of its own, and none of them need be installed.
_BROKEN = {"ConnectionError", "TimeoutError", "EOFError", "IncompleteReadError", "error_temp"}
_BROKEN |= {"ClientConnectionError", "ClientPayloadError", "HTTPClientError", "TransportError"}
_NO_CONTACT = {"ClientConnectorError", "ConnectError", "ConnectionRefusedError", "gaierror"}
_NO_CONTACT |= {"EndpointConnectionError"}

Result = TypeVar("Result")


def with_retries(url: str, call: Callable[[], Result], *, reached: bool = True) -> Result:
    """Runs `call`, and again with backoff after a 429, a 5xx, silence or a cut connection.

    Unless the server has been `reached` before, one that is not there is taken for a wrong URL.
    """
    import tenacity

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda error: _may_pass(error, reached)),
        stop=tenacity.stop_after_attempt(ATTEMPTS) | tenacity.stop_after_delay(GIVE_UP_SECONDS),
        wait=_seconds_to_wait,
        sleep=pause,
        reraise=True,
    )
    with translate_errors(url):
        return retrying(_interruptibly, call)


def _may_pass(error: BaseException, reached: bool) -> bool:
    if status := status_of(error):
        return status in (408, 429) or (status >= 500 and status not in (501, 505))
    kinds = {kind.__name__ for cause in causes(error) for kind in type(cause).__mro__}
    if kinds & _NO_CONTACT:
        return reached
    # s3fs gives "slow down" this number, at times without its cause.
    return bool(kinds & _BROKEN) or getattr(error, "errno", None) == errno.EBUSY


def _seconds_to_wait(state: "RetryCallState") -> float:
    """Twice as long each time, with jitter so that ranks drift apart, or what the server asks."""
    from email.utils import mktime_tz, parsedate_tz

    seconds = FIRST_WAIT_SECONDS * 2 ** (state.attempt_number - 1)
    seconds *= random.SystemRandom().uniform(0.75, 1.25)  # leaves the user's seed alone
    for cause in causes(state.outcome.exception() if state.outcome else None):
        headers = getattr(getattr(cause, "response", cause), "headers", None) or {}
        if (asked := headers.get("Retry-After", "")).isdecimal():
            seconds = max(seconds, int(asked))
        elif date := parsedate_tz(asked):
            seconds = max(seconds, mktime_tz(date) - time.time())
    return min(seconds, LONGEST_WAIT_SECONDS)


def _interruptibly(call: Callable[[], Result]) -> Result:
    """Run `call` on a thread that can be abandoned, since no client's call can be stopped."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    try:
        threading.Thread(target=run, daemon=True).start()
    except RuntimeError:  # No thread starts once the main thread has ended.
        run()
    while not wait([outcome], timeout=0.1).done:
        stop_if_given_up()
    return outcome.result()
