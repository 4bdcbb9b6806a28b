-- Finds what the sidecar would refuse without reading the call's id. vim.lsp.rpc cannot deliver such an answer.

-- This leaves room for the envelope around the params.
local MAX_BYTES = 64 * 2 ^ 20 - 256

local M = {}

-- The well-formed sequences of RFC 3629.
local utf8 = vim.re.compile(
  table.concat({
    'text <- (%ascii+ / [\194-\223] tail / three tail / four tail tail)* !.',
    "three <- '\224' [\160-\191] / '\237' [\128-\159] / [\225-\236\238\239] tail",
    "four <- '\240' [\144-\191] / '\244' [\128-\143] / [\241-\243] tail",
    'tail <- [\128-\191]',
  }, '\n'),
  { ascii = vim.lpeg.R('\0\127') }
)

---@param params table
---@return threadkeep.Error?
function M.refusal(params)
  local encodable, json = pcall(vim.json.encode, params)
  if not encodable then
    return { message = 'The params are not JSON: ' .. json, data = { kind = 'invalidParams' } }
  elseif #json > MAX_BYTES then
    return { message = 'The call is larger than 64 MiB. Send it in parts.', data = { kind = 'tooLarge' } }
  elseif not utf8:match(json) then
    return { message = 'The params hold text that is not UTF-8. Convert it first.', data = { kind = 'parseError' } }
  end
end

return M
