"""What a user saw of a model's output, where a log kept the output as the model wrote it."""

import re

from conversations.errors import InputError
from conversations.formats.encoded import OPENS_AS_OBJECT
from conversations.formats.messages import TAGGED_CALL, utterances, without_markup
from conversations.formats.options import ReadOptions
from conversations.formats.payloads import messages_in
from conversations.formats.transcript import Utterance

FENCED_JSON = re.compile(r"\s*```(?:json)?\n(.*)```\s*", re.DOTALL | re.IGNORECASE)


def as_shown(message: Utterance, options: ReadOptions, must_be_words: bool = False) -> Utterance:
    """A model may be made to answer in JSON, of which the user is shown one field. A bare call to a tool is no turn.

    JSON in which no words are found is kept as it is, or with `must_be_words` is refused.
    """
    if message.role != "assistant" or ("{" not in message.text and "<" not in message.text):
        return message
    text = without_markup(message).text
    if not text.strip() and TAGGED_CALL.search(message.text):
        return Utterance("tool", message.text, message.notes)
    fenced = FENCED_JSON.fullmatch(text)
    text = fenced[1] if fenced else text
    if not OPENS_AS_OBJECT.match(text):
        return message
    try:
        inner = utterances(messages_in(text, "assistant", options), options, [])
    except InputError:
        if must_be_words:
            raise
        return message
    words = "\n".join(said.text for said in inner if said.role == "assistant")
    if not (words or must_be_words):
        return message
    return Utterance("assistant", words, message.notes | {"whole output": message.text})
