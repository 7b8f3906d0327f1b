import json

import pytest

from agents import starter
from routing.classify.encoder import MULTILINGUAL_VOCABULARY, Encoder
from routing.classify.encoders import build
from routing.classify.readability import Readability
from routing.config import file
from tests.support import bert
from tests.support.languages import messages_in


def bad_share(encoder, texts):
    return sum(map(Readability(encoder).reads_badly, texts)) / len(texts)


def test_english_reads_well(encoder):
    examples = [text for agent in file.read(starter.CONFIG).agents for text in agent.examples]
    assert bad_share(encoder, examples + messages_in("en")) < 0.02


@pytest.mark.parametrize("language", ["de", "es", "ru", "zh"])
def test_most_messages_in_another_language_read_badly(encoder, language):
    assert bad_share(encoder, messages_in(language)) > 0.5


@pytest.mark.parametrize(
    "text",
    [
        "Je voudrais annuler mon abonnement",
        "Ik ben mijn wachtwoord vergeten",
        "Vorrei disdire il mio abbonamento",
        "パスワードを忘れました",
        "मैं अपना पासवर्ड भूल गया",
        "비밀번호를 잊어버렸어요",
        "ฉันลืมรหัสผ่าน",
        "订单A123在哪里",
    ],
)
def test_no_language_needs_to_be_listed(encoder, text):
    assert Readability(encoder).reads_badly(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "👍 🙏",
        "wher is my matress, it was not deliverd",
        "can I take ibuprofen with amoxicillin",
        "Email Siddharth Venkataraman about the offsite",
        "https://example.com/xkcd/qzvbnm www.qzvbnm.example",
        "ZX81-QWPT 550e8400-e29b-41d4-a716-446655440000",
        "getUserById usr_tbl os.getcwd() --noconfirm --rebase",
        "fix `kubectl rollout nginx`",
        "fix\n```\nimport numpy, scipy, matplotlib",
        "const struct sockaddr addr;",
    ],
)
def test_typos_names_code_ids_and_addresses_do_not_count(encoder, text):
    assert not Readability(encoder).reads_badly(text)


def test_under_a_multilingual_vocabulary_only_unknown_words_count(tmp_path):
    folder = build.once(tmp_path, bert.write_source)
    letters = [prefix + letter for letter in "abcdefghijklmnopqrstuvwxyz" for prefix in ("", "##")]
    tokens = ["[UNK]", *letters, *map(str, range(MULTILINGUAL_VOCABULARY))]
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokenizer["model"] = {
        "type": "WordPiece",
        "vocab": {token: number for number, token in enumerate(tokens)},
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    readability = Readability(Encoder(str(folder)))
    assert not readability.reads_badly("meine karte ist abgelaufen")
    assert readability.reads_badly("где мой заказ")
