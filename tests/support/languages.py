"""The messages of the languages benchmark."""

import yaml

from tests.support.process import ROOT


def messages_in(language):
    agents = yaml.safe_load((ROOT / f"benchmarks/languages_data/{language}.yaml").read_bytes())
    return [text.strip() for parts in agents.values() for part in parts.values() for text in part.split("|")]
