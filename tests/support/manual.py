import re

from tests.support.process import ROOT


def page_text(path):
    return (ROOT / path).read_text()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)
