"""The counts that workers share in Redis. Each check is one script, so requests that arrive together are exact.

Every method gives None while Redis is away. Times are Redis's own, so the workers' clocks need not agree.
"""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from routing.support.cluster import Cluster
from routing.support.rate import Quota, Rate

# A slot that its worker stops renewing is free again after this long.
LEASE_SECONDS = 15

_PRELUDE = f"""
local clock = redis.call('time')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local lease = {LEASE_SECONDS * 1000}

local function live(key)
  redis.call('zremrangebyscore', key, '-inf', now)
  return redis.call('zcard', key)
end

local function add(key, token, ms)
  redis.call('zadd', key, now + ms, token)
  redis.call('pexpire', key, ms)
end

local function take(key, token, limit, ms)
  local count, verdict = live(key), 'rate'
  if count < limit then
    add(key, token, ms)
    count, verdict = count + 1, ''
  end
  local rank = math.max(count - limit, 0)
  local frees_room = redis.call('zrange', key, rank, rank, 'withscores')[2]
  return {{verdict, math.max(limit - count, 0), math.ceil((frees_room - now) / 1000)}}
end
"""
_TAKE = _PRELUDE + "return take(KEYS[1], ARGV[1], tonumber(ARGV[2]), ARGV[3] * 1000)"
_ADMIT = (
    _PRELUDE
    + """
local window, slots, talking, tally = unpack(KEYS)
local token, rate, seconds, concurrency = ARGV[1], tonumber(ARGV[2]), ARGV[3], ARGV[4]
local requests, max_requests = tonumber(ARGV[5]), tonumber(ARGV[6])

if requests then
  if live(talking) > 0 then requests = math.max(requests, tonumber(redis.call('get', tally) or 0)) end
  if requests >= max_requests then return {'conversation'} end
end
if concurrency ~= '' and live(slots) >= tonumber(concurrency) then return {'concurrency'} end

local result = take(window, token, rate, seconds * 1000)
if result[1] == '' then
  if concurrency ~= '' then add(slots, token, lease) end
  if requests then
    add(talking, token, lease)
    redis.call('set', tally, requests + 1, 'ex', 3600)
  end
end
return result
"""
)
_RENEW = (
    _PRELUDE
    + """
for at, key in ipairs(KEYS) do
  redis.call('zadd', key, 'xx', now + lease, ARGV[at])
  redis.call('pexpire', key, lease)
end
"""
)
_RELEASE = "for _, key in ipairs(KEYS) do redis.call('zrem', key, ARGV[1]) end"
_COUNT = _PRELUDE + "return live(KEYS[1])"
_GIVE_BACK = "redis.call('zpopmax', KEYS[1])"
_CHARGE = """
for _, key in ipairs(KEYS) do
  redis.call('incrbyfloat', key, ARGV[1])
  redis.call('expire', key, 172800)
end
"""
_SPENT = """
local spent = {}
for at, key in ipairs(KEYS) do
  spent[at] = redis.call('get', key) or '0'
  if tonumber(spent[at]) < tonumber(ARGV[at]) then
    spent[at] = ARGV[at]
    redis.call('set', key, ARGV[at], 'ex', 172800)
  end
end
return spent
"""


@dataclass(eq=False)
class AdmissionRequest:
    """What one request asks for, with what this worker already knows. None is no limit."""

    account: str
    counted_as: str
    rate: Rate
    concurrency: int | None
    conversation: uuid.UUID | None
    requests: int
    max_requests: int

    @cached_property
    def token(self) -> str:
        return uuid.uuid4().hex

    @property
    def leases(self) -> list[str]:
        keys = []
        if self.concurrency is not None:
            keys.append(f"slots:{self.account}")
        if self.conversation:
            keys.append(f"talking:{self.conversation}")
        return keys


class RedisCounts:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    async def admit(self, claim: AdmissionRequest) -> Quota | str | None:
        """The rate's quota, or the name of an earlier limit that is used up."""
        result = await self._cluster.run(
            _ADMIT,
            [
                _window(claim.counted_as, claim.rate),
                f"slots:{claim.account}",
                f"talking:{claim.conversation}",
                f"tally:{claim.conversation}",
            ],
            claim.token,
            claim.rate.count,
            claim.rate.seconds,
            "" if claim.concurrency is None else claim.concurrency,
            claim.requests if claim.conversation else "",
            claim.max_requests,
        )
        if result and len(result) == 1:
            limit_name: str = result[0].decode()
            return limit_name
        return _quota(claim.rate, result)

    async def renew(self, claims: list[AdmissionRequest]) -> None:
        keys = []
        tokens = []
        for claim in claims:
            for key in claim.leases:
                keys.append(key)
                tokens.append(claim.token)
        if keys:
            await self._cluster.run(_RENEW, keys, *tokens)

    async def release(self, claim: AdmissionRequest) -> None:
        await self._cluster.run(_RELEASE, claim.leases, claim.token)

    async def is_talking(self, conversation: uuid.UUID) -> bool:
        return bool(await self._cluster.run(_COUNT, [f"talking:{conversation}"]))

    async def charge(self, accounts: Iterable[str], day: date, cost: float) -> None:
        await self._cluster.run(_CHARGE, [f"spend:{day}:{account}" for account in accounts], f"{cost:.12f}")

    async def spent(self, day: date, known: Mapping[str, float]) -> dict[str, float] | None:
        """By account. Redis may have been restarted, so it is told what this worker knows."""
        keys = [f"spend:{day}:{account}" for account in known]
        amounts = await self._cluster.run(_SPENT, keys, *(f"{cost:.12f}" for cost in known.values()))
        return dict(zip(known, map(float, amounts), strict=True)) if amounts else None

    async def take(self, key: str, rate: Rate) -> Quota | None:
        token = uuid.uuid4().hex
        return _quota(rate, await self._cluster.run(_TAKE, [_window(key, rate)], token, rate.count, rate.seconds))

    async def give_back(self, key: str, rate: Rate) -> None:
        await self._cluster.run(_GIVE_BACK, [_window(key, rate)])


def _window(key: str, rate: Rate) -> str:
    return f"rate:{rate.seconds}:{key}"


def _quota(rate: Rate, result: list[int] | None) -> Quota | None:
    if not result:
        return None
    refusal, remaining, reset = result
    return Quota(rate, granted=not refusal, remaining=remaining, reset=reset)
