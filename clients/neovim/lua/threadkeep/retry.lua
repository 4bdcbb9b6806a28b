-- Which calls may be sent again when it is unknown whether the first try took effect.

local protocol = require('threadkeep.protocol')

-- A call that takes the sidecar down with it must not do so for ever.
local MAX_SENDS = 3

local M = {}

---@param owner any
---@param key string
local function give_id(owner, key)
  if type(owner) == 'table' and (owner[key] == nil or owner[key] == vim.NIL) then
    owner[key] = vim.text.hexencode(assert(vim.uv.random(16)))
  end
end

---A copy that the caller cannot change, in which what is appended has ids, by which the sidecar knows it again.
---@param method string
---@param params table
---@return table
function M.with_ids(method, params)
  local is_copied, copy = pcall(vim.deepcopy, params, true)
  if not is_copied then
    -- They are not JSON either, and will be refused as such.
    return params
  elseif method == 'source/append' then
    give_id(copy, 'batchId')
  elseif method == 'session/append' and type(copy.entries) == 'table' then
    for _, entry in ipairs(copy.entries) do
      give_id(entry, 'id')
    end
  end
  return copy
end

---How often a call may be sent. An append must have been through `with_ids`.
---@param method string
---@param params table
---@return integer
function M.allowed_sends(method, params)
  local is_repeatable = protocol.repeatable[method]
    or method == 'session/append'
    or method == 'source/append'
    or params.dryRun == true
    or (method == 'session/export' and params.inline == true)
  return is_repeatable and MAX_SENDS or 1
end

---Whether a call that was sent again is a revision whose entry the last sidecar had gone on to finish.
---@param method string
---@param params table
---@param err threadkeep.Error
---@return boolean
function M.is_overtaken(method, params, err)
  return method == 'session/revise' and err.data.kind == 'conflict' and params.entry.partial == true
end

return M
