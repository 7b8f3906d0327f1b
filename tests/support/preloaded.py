"""What a forked hub finds imported. None of it may read a setting, start a thread or choose Twisted's reactor."""

import gc
import sys
from importlib import import_module

from django.conf import settings

_MODULES = """
    aiohttp cel channels.generic.websocket django.contrib.admin django.core.management.commands.migrate
    django.db.migrations django.test filelock jsonschema markdown_it numpy.ma opentelemetry.exporter.prometheus
    opentelemetry.sdk.metrics opentelemetry.sdk.trace.export rich.console rich.table twisted.internet.asyncioreactor
    twisted.internet.endpoints twisted.web.http twisted.web.server autobahn.websocket.protocol yaml
    agents agents.config.spec agents.kinds.a2a.wire agents.runtime.instances agents.starter.desk.arithmetic
    agents.starter.house.reading agents.starter.orders.reading routing.classify.local
    routing.classify.stages routing.classify.subjects routing.classify.readability routing.learning.drafting.languages
    routing.policies.operations routing.support.terms hubsite.boot.environment hubsite.cli tests.support.forked
"""

for _name in _MODULES.split():
    import_module(_name)
assert not settings.configured
assert "twisted.internet.reactor" not in sys.modules
gc.freeze()
