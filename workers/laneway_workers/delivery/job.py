"""The delivery job: sends a conversation's outbox in order, until it is empty or must wait."""

from arq import Retry

from laneway.channels.outcomes import CredentialsRefused, NotNow, Refused
from laneway.clock import now_ms
from laneway.config.settings import Settings
from laneway.errors import LeaseLost
from laneway.events import SendTrace
from laneway.http import Http
from laneway.log import describe, get_logger
from laneway.store.jobs import Lease
from laneway.store.outbox import Outbox, Parcel, Progress
from laneway_workers.delivery.courier import Courier, Paced, Purged, attempts_for
from laneway_workers.delivery.line import Line
from laneway_workers.leases import Leases

log = get_logger()

GIVE_UP_MS = 24 * 3_600_000
_FIRST_PARK_MS, _LONGEST_PARK_MS = 1000, 30_000

Next = tuple[Parcel, Progress] | None


class Deliveries:
    def __init__(self, settings: Settings, http: Http, outbox: Outbox, leases: Leases) -> None:
        self._outbox, self._leases = outbox, leases
        self._timeout_s = settings.config.worker.send_timeout_seconds
        self.lines = {key: Line(account, http, outbox) for key, account in settings.accounts.items()}
        self._attempts = {line: attempts_for(line) for line in self.lines.values()}

    async def run(self, lease: Lease, marked: Parcel | None = None) -> None:
        """`marked` is the outbox's first parcel, where the turn that stored it has also set its mark."""
        following = await self._send(lease, marked, Progress(), True) if marked else await self._outbox.open(lease)
        while following:
            following = await self._send(lease, *following, False)

    async def _send(self, lease: Lease, parcel: Parcel, progress: Progress, marked: bool) -> Next:
        line = self.lines.get((parcel.target.channel, parcel.target.account))
        if line is None:
            return await self._unknown_account(lease, parcel, progress)
        courier = Courier(
            outbox=self._outbox,
            leases=self._leases,
            lease=lease,
            line=line,
            attempts=self._attempts[line],
            timeout_s=self._timeout_s,
            parcel=parcel,
            progress=progress,
            marked=marked,
        )
        unexpected = None
        try:
            trace = courier.trace(message_id=await courier.send())
        except Purged:
            return await self._outbox.open(lease)
        except Paced as paced:
            await courier.defer("paced", None, wait_ms=paced.wait_ms, park=True)
            return None
        except (NotNow, CredentialsRefused) as error:
            if now_ms() - parcel.label.at < GIVE_UP_MS:
                await self._park(courier, line, parcel, progress, error)
                return None
            trace = courier.trace(detail=f"Still failing after 24 h: {error}")
        except Refused as error:
            trace = courier.trace(detail=str(error) or "refused")
        except (LeaseLost, Retry):
            raise
        except Exception as error:
            log.exception("the channel failed", channel=parcel.target.channel, run=parcel.label.run)
            trace, unexpected = courier.trace(detail=describe(error)), error
        dead = bool(trace.detail)
        (line.counters.dead if dead else line.counters.delivered).inc()
        if dead:
            reason = unexpected or trace.detail  # the log leaves out an exception's text, which may quote the reply
            log.error("a reply became a dead letter", session=parcel.label.session, run=parcel.label.run, error=reason)
        return await self._outbox.finish(
            lease, parcel, trace=trace, was_parked=progress.tries > 0, cooldown=courier.cooldown, dead=dead
        )

    async def _park(self, courier: Courier, line: Line, parcel: Parcel, progress: Progress, error: Exception) -> None:
        first_ms = max(_FIRST_PARK_MS, line.account.settings.retry.min_delay_ms)
        wait_ms = min(first_ms << min(progress.parks, 10), max(first_ms, _LONGEST_PARK_MS))
        if isinstance(error, NotNow):
            wait_ms = max(wait_ms, error.wait_ms)
        else:
            line.counters.retries["credentials"].inc()
        progress.parks += 1
        line.counters.parks.inc()
        report = log.warning if isinstance(error, NotNow) else log.error
        report(
            "an outbox is parked",
            session=parcel.label.session,
            run=parcel.label.run,
            wait_ms=wait_ms,
            error=describe(error),
        )
        await courier.defer("parked", error, wait_ms=wait_ms, park=True)

    async def _unknown_account(self, lease: Lease, parcel: Parcel, progress: Progress) -> Next:
        """During a rolling change of the config, another worker may have the account."""
        target, label = parcel.target, parcel.label
        trace = SendTrace(
            run=label.run, parcel=label.id, detail=f"The config has no account {target.channel}/{target.account}."
        )
        if now_ms() - label.at >= GIVE_UP_MS:
            return await self._outbox.finish(lease, parcel, trace=trace, was_parked=True, cooldown=None, dead=True)
        progress.parks += 1
        wait_ms = min(_FIRST_PARK_MS * progress.parks, _LONGEST_PARK_MS)
        await self._outbox.defer(lease, parcel, progress, outcome="parked", trace=trace, park_ms=wait_ms)
        return None
