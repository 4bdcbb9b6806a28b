"""Strict checks of a `session/window` page against each vendor's SDK types. A mismatch raises ValueError."""

import json
from collections.abc import Callable, Iterable
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

Page = dict[str, Any]


@cache
def fields_of(typed_dict: Any) -> dict[str, Any]:
    return get_type_hints(typed_dict, include_extras=True)


def fits(value: Any, hint: Any) -> bool:
    """Whether JSON has a request type.

    Pydantic would not do: it checks an Iterable only when that is read, and the response models in these
    unions take any extra key. A type that is not handled here matches nothing.
    """
    origin, args = get_origin(hint), get_args(hint)
    if origin in (Annotated, Required, NotRequired):
        return fits(value, args[0])
    if origin in (Union, UnionType):
        return any(fits(value, arm) for arm in args)
    if origin is Literal:
        return value in args
    if origin is dict:
        return isinstance(value, dict) and all(fits(item, args[1]) for item in value.values())
    if origin in (list, Iterable):
        return isinstance(value, list) and all(fits(item, args[0]) for item in value)
    if is_typeddict(hint):
        fields = fields_of(hint)
        required = {key for key, field in fields.items() if get_origin(field) is Required}
        has_keys = isinstance(value, dict) and required <= value.keys() <= fields.keys()
        return has_keys and all(fits(item, fields[key]) for key, item in value.items())
    return hint is object or type(value) is hint


def check_items(items: list[Any], hint: Any) -> None:
    for item in items:
        if not fits(item, hint):
            raise ValueError(f"not of the SDK's type: {item!r:.600}")


def anthropic_messages(page: Page) -> None:
    from anthropic.types import MessageParam, TextBlockParam

    check_items(page["system"], TextBlockParam)
    check_items(page["messages"], MessageParam)


def openai_responses(page: Page) -> None:
    from openai.types.responses import ResponseInputItemParam

    # The SDK's type wants an id on reasoning. The API does not, and refuses one that the next item does not match.
    items = [{"id": "", **item} if "encrypted_content" in item else item for item in page["messages"]]
    check_items(items, ResponseInputItemParam)


def openai_chat(page: Page) -> None:
    from openai.types.chat import ChatCompletionMessageParam

    check_items(page["messages"], ChatCompletionMessageParam)


def gemini_contents(page: Page) -> None:
    from google.genai.types import Content

    # The models refuse unknown keys, but take a content without a role.
    for content in [{"role": "system", "parts": page["system"]}, *page["messages"]]:
        if not Content.model_validate_json(json.dumps(content), strict=True).role:
            raise ValueError(f"it has no role: {content!r:.600}")


def a2a_1_0(page: Page) -> None:
    from a2a.types import Message, SendMessageRequest, Task
    from a2a.utils.errors import InvalidParamsError
    from a2a.utils.proto_utils import validate_proto_required_fields
    from google.protobuf.json_format import ParseDict, ParseError

    values = [(Task, page["task"]), (SendMessageRequest, page["request"]["params"])]
    for model, value in values + [(Message, message) for message in page["messages"]]:
        try:
            validate_proto_required_fields(ParseDict(value, model()))
        except (ParseError, InvalidParamsError) as error:
            raise ValueError(error) from error


def a2a_0_3(page: Page) -> None:
    from a2a.types import Message, SendMessageRequest, Task

    values = [(Task, page["task"]), (SendMessageRequest, page["request"])]
    for model, value in values + [(Message, message) for message in page["messages"]]:
        # The models drop unknown keys and coerce values, so only a round trip shows those.
        if model.model_validate(value).model_dump(mode="json", by_alias=True, exclude_none=True) != value:
            raise ValueError(f"the SDK reads this differently: {value!r:.600}")


CHECKS: dict[str, Callable[[Page], None]] = {
    "anthropic-messages": anthropic_messages,
    "openai-responses": openai_responses,
    "openai-chat": openai_chat,
    "gemini-contents": gemini_contents,
    "a2a-1.0": a2a_1_0,
    "a2a-0.3": a2a_0_3,
}
