-- A session's entries as the lines of a Markdown page.

local text = require('threadkeep.text')

local DECISIONS = { allow = 'allowed', deny = 'denied' }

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

---Indentation makes a code block that no text can close.
---@param code string
---@return string
local function indented(code)
  return '    ' .. code:gsub('\n', '\n    ')
end

---@param entry threadkeep.Entry
---@param tools table<string, string> The tool's name for each call so far.
---@return string heading
---@return string? body
local function describe(entry, tools)
  if entry.kind == 'message' then
    return entry.role, plain(entry.content)
  elseif entry.kind == 'toolCall' then
    return 'call: ' .. entry.name, indented(json(entry.input))
  elseif entry.kind == 'toolResult' then
    return entry.isError == true and 'error' or 'result', indented(plain(entry.content))
  elseif entry.kind == 'approval' then
    local heading = ('%s: %s'):format(
      DECISIONS[entry.decision] or 'approval asked',
      tools[entry.callId] or entry.callId
    )
    return heading, type(entry.reason) == 'string' and indented(tostring(entry.reason)) or nil
  elseif entry.kind == 'anchor' then
    return entry.anchorType, plain(entry.content)
  end
  return 'event: ' .. text.line(entry.name)
end

---@param session threadkeep.Session
---@param entries threadkeep.Entry[]
---@return string[] lines
---@return table<string, integer> rows The row of each entry's heading.
return function(session, entries)
  local lines, rows, tools = { '# ' .. text.title(session) }, {}, {}
  for _, entry in ipairs(entries) do
    if entry.kind == 'toolCall' then
      tools[entry.callId] = entry.name
    end
    local heading, body = describe(entry, tools)
    local marks = (entry.partial and ' (unfinished)' or '') .. (entry.excluded and ' (excluded)' or '')
    vim.list_extend(lines, { '', '## ' .. text.line(heading) .. marks })
    rows[entry.id] = #lines
    if body then
      vim.list_extend(lines, vim.split('\n' .. body, '\r?\n'))
    end
  end
  return lines, rows
end
