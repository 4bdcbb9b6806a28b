-- An entry as the lines of a Markdown page.

local text = require('threadkeep.text')

local DECISIONS = { allow = 'allowed', deny = 'denied' }

-- How much is shown of what was said or found. Highlighting takes seconds on a line that is much longer.
local LONG_BYTES = 32 * 1024
-- How much is shown of tools and injected context.
local SHORT_BYTES = 2 * 1024

local M = {}

---@param value any
---@return string
local function json(value)
  return vim.json.encode(value, { sort_keys = true })
end

---@param block threadkeep.Block
---@return string
local function describe_block(block)
  if block.type == 'text' then
    return block.text
  elseif block.type == 'thinking' then
    return '> ' .. block.text:gsub('\n', '\n> ')
  elseif block.type == 'json' then
    return json(block.value)
  elseif block.type == 'opaque' then
    return ('[data that only %s reads]'):format(text.line(block.provider))
  end
  return ('[%s]'):format(text.line(block.name, block.type))
end

---@param content threadkeep.ToolOutput
---@return string
local function plain(content)
  if type(content) == 'string' then
    return content
  end
  return vim.islist(content) and table.concat(vim.tbl_map(describe_block, content), '\n\n') or json(content)
end

---A call's arguments, one below the other, so that the code in an edit keeps its lines.
---@param input any
---@return string
local function arguments(input)
  if type(input) ~= 'table' or vim.islist(input) or next(input) == nil then
    return type(input) == 'string' and input or json(input)
  end
  local fields = {}
  for name, value in vim.spairs(input) do
    local shown = type(value) == 'string' and value or json(value)
    local separator = shown:find('\n', 1, true) and ':\n  ' or ': '
    table.insert(fields, name .. separator .. shown:gsub('\n', '\n  '))
  end
  return table.concat(fields, '\n')
end

---@param entry threadkeep.Entry
---@return string
function M.body(entry)
  if entry.kind == 'toolCall' then
    return arguments(entry.input)
  elseif entry.kind == 'approval' then
    return type(entry.reason) == 'string' and tostring(entry.reason) or ''
  end
  return entry.kind == 'event' and '' or plain(entry.content)
end

---@param entry threadkeep.Entry
---@param tools table<string, string>
---@return string?
local function heading(entry, tools)
  if entry.kind == 'message' then
    return entry.synthetic and 'added by the agent' or entry.role
  elseif entry.kind == 'toolCall' then
    return 'call: ' .. entry.name
  elseif entry.kind == 'toolResult' then
    return entry.isError == true and 'error' or 'result'
  elseif entry.kind == 'approval' then
    return ('%s: %s'):format(DECISIONS[entry.decision] or 'approval asked', tools[entry.callId] or entry.callId)
  end
  return entry.kind == 'anchor' and entry.anchorType or 'event: ' .. text.line(entry.name)
end

---@class threadkeep.Mark The entry that a search has found.
---@field entry_id string
---@field word string? The text that matched.

---The part of a long body that is shown: its start, or else the part around `word`. No character is split.
---@param body string
---@param size integer
---@param word string?
---@return string
local function excerpt(body, size, word)
  local found = word and body:find(word, 1, true) or 1
  local first = found > size - #(word or '') and found - size / 2 or 1
  local last = math.min(first + size - 1, #body)
  local part = body:sub(first, last + 4)
  local from, to = 1, last - first + 1
  local function continues_character(index)
    return part:find('^[\128-\191]', index) ~= nil
  end
  while continues_character(from) do
    from = from + 1
  end
  while continues_character(to + 1) do
    to = to - 1
  end
  return (first > 1 and '…' or '') .. part:sub(from, to)
end

---@param entry threadkeep.Entry
---@param tools table<string, string> The tool's name for each call so far. A call adds its own.
---@param mark threadkeep.Mark?
---@return string[] lines An empty one, the heading, and the body.
function M.entry(entry, tools, mark)
  if entry.kind == 'toolCall' then
    tools[entry.callId] = entry.name
  end
  local states = (entry.partial and ' (unfinished)' or '') .. (entry.excluded and ' (excluded)' or '')
  local lines, body = { '', '## ' .. text.line(heading(entry, tools)) .. states }, M.body(entry)
  if body == '' then
    return lines
  end
  local is_speech = entry.kind == 'anchor' or (entry.kind == 'message' and not entry.synthetic)
  mark = mark and mark.entry_id == entry.id and mark or nil
  local size = (mark or is_speech) and LONG_BYTES or SHORT_BYTES
  table.insert(lines, '')
  for _, line in ipairs(text.lines(#body > size and excerpt(body, size, mark and mark.word) or body)) do
    -- Indentation makes a code block that no text can close.
    table.insert(lines, is_speech and line or '    ' .. line)
  end
  if #body > size then
    vim.list_extend(lines, { '', ('… cut short. Press Enter for all %d kB.'):format(math.ceil(#body / 1000)) })
  end
  return lines
end

return M
