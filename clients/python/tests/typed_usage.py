"""What a caller's type checker must see. mypy checks this file; nothing runs it."""

from typing import Literal

from threadkeep import AsyncClient, Client, RpcError, errors, types
from typing_extensions import assert_type


def the_format_chooses_the_result_of_a_switch(keep: Client) -> None:
    assert_type(keep.session_switch(session_id="s"), types.SwitchResult)
    assert_type(keep.session_switch(session_id="s")["window"]["entries"], list[types.Entry])
    assert_type(keep.session_switch(session_id="s", format="openai-chat"), types.FormattedSwitchResult)


async def so_it_does_for_asyncio(keep: AsyncClient, saved: types.SessionSwitchParams) -> None:
    assert_type(await keep.session_switch(**saved), types.SwitchResult)
    assert_type(await keep.session_switch(session_id="s", format="openai-chat"), types.FormattedSwitchResult)


def an_errors_class_narrows_its_data(error: RpcError) -> types.ErrorData:
    assert_type(error.data, types.ErrorData)
    if isinstance(error, errors.ConsentRequiredError):
        assert_type(error.data["kind"], Literal["consentRequired"])
        assert_type(error.data["problems"], list[types.FieldProblem])
    if isinstance(error, errors.ImportFailedError):
        assert_type(error.data["problems"], list[types.FileProblem])
        return error.data
    return error.data


def a_patch_takes_a_whole_config_or_a_part(keep: Client, config: types.Config, bindings: types.Bindings) -> None:
    keep.session_patch(session_id="s", config=config, bindings=bindings)
    keep.session_patch(session_id="s", config={"baseUrl": None}, bindings={"goalId": None}, merge=True)
