"""The counts that workers share in Redis. Each check is one script, so requests that arrive together are exact.

While Redis is away, each count is None. Times are Redis's own, so the workers' clocks need not agree.
"""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date

from routing.limits.errors import TooManyAtOnce
from routing.support.cluster import Cluster
from routing.support.rate import Quota, Rate

# A slot that its worker stops renewing is free again after this long.
LEASE_SECONDS = 15

_PRELUDE = """
local clock = redis.call('time')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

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
  return {verdict, math.max(limit - count, 0), math.ceil((frees_room - now) / 1000)}
end
"""
_TAKE = _PRELUDE + "return take(KEYS[1], ARGV[1], tonumber(ARGV[2]), ARGV[3] * 1000)"
_ADMIT = (
    _PRELUDE
    + """
local window, slots = unpack(KEYS)
local token, rate, seconds, concurrency = ARGV[1], tonumber(ARGV[2]), ARGV[3], ARGV[4]
local lease = ARGV[5] * 1000

if concurrency ~= '' and live(slots) >= tonumber(concurrency) then return {'concurrency'} end

local result = take(window, token, rate, seconds * 1000)
if result[1] == '' and concurrency ~= '' then add(slots, token, lease) end
return result
"""
)
_JOIN = (
    _PRELUDE
    + """
local talking, tally = unpack(KEYS)
local token, requests, max_requests = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local lease = ARGV[4] * 1000

if live(talking) > 0 then requests = math.max(requests, tonumber(redis.call('get', tally) or 0)) end
if requests >= max_requests then return 'full' end

add(talking, token, lease)
redis.call('set', tally, requests + 1, 'ex', 3600)
return 'joined'
"""
)
_RENEW = (
    _PRELUDE
    + """
local lease = ARGV[1] * 1000

for at, key in ipairs(KEYS) do
  redis.call('zadd', key, 'xx', now + lease, ARGV[at + 1])
  redis.call('pexpire', key, lease)
end
"""
)
_RELEASE = "redis.call('zrem', KEYS[1], ARGV[1])"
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


@dataclass(frozen=True)
class Lease:
    """One request's place among an account's slots, or among those that talk in a conversation."""

    key: str
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def on_slot(cls, account: str) -> "Lease":
        return cls(f"slots:{account}")

    @classmethod
    def on_conversation(cls, conversation: uuid.UUID) -> "Lease":
        return cls(f"talking:{conversation}")


class RedisCounts:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    async def admit(self, slot: Lease, concurrency: int | None, counted_as: str, rate: Rate) -> Quota | None:
        """Take a slot and count the request against its rate. Raise `TooManyAtOnce` if no slot is free."""
        keys = [_window(counted_as, rate), slot.key]
        slots = "" if concurrency is None else concurrency
        result = await self._cluster.run(_ADMIT, keys, slot.token, rate.count, rate.seconds, slots, LEASE_SECONDS)
        if result == [b"concurrency"]:
            raise TooManyAtOnce(concurrency or 0)
        return _quota(rate, result)

    async def join(self, lease: Lease, conversation: uuid.UUID, requests: int, max_requests: int) -> bool | None:
        """Whether the conversation had room for one more request. `requests` is how many this worker knows of."""
        keys = [lease.key, f"tally:{conversation}"]
        result = await self._cluster.run(_JOIN, keys, lease.token, requests, max_requests, LEASE_SECONDS)
        return result == b"joined" if result else None

    async def renew(self, leases: list[Lease]) -> None:
        if leases:
            keys = [each.key for each in leases]
            tokens = [each.token for each in leases]
            await self._cluster.run(_RENEW, keys, LEASE_SECONDS, *tokens)

    async def release(self, lease: Lease) -> None:
        await self._cluster.run(_RELEASE, [lease.key], lease.token)

    async def is_talking(self, conversation: uuid.UUID) -> bool:
        return bool(await self._cluster.run(_COUNT, [Lease.on_conversation(conversation).key]))

    async def charge(self, accounts: Iterable[str], day: date, cost: float) -> None:
        await self._cluster.run(_CHARGE, [f"spend:{day}:{account}" for account in accounts], f"{cost:.12f}")

    async def spent(self, day: date, known: Mapping[str, float]) -> dict[str, float] | None:
        """Return each account's spending. Redis may have been restarted, so it is told what this worker knows."""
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
