-- A read-only buffer that shows a session's active branch, and follows its changes.

local sidecar = require('threadkeep.sidecar')
local text = require('threadkeep.text')
local ui = require('threadkeep.ui')

local M = {}

---@param content threadkeep.Content
---@return string
local function plain(content)
  if type(content) == 'string' then
    return content
  end
  local function describe(block)
    if block.type == 'thinking' then
      return '> ' .. block.text:gsub('\n', '\n> ')
    end
    return block.type == 'text' and block.text or ('[%s]'):format(text.line(block.name, block.type))
  end
  return table.concat(vim.tbl_map(describe, content), '\n\n')
end

---Indentation makes a code block that no text can close.
---@param code string
---@return string
local function indented(code)
  return '    ' .. code:gsub('\n', '\n    ')
end

---@param entry threadkeep.Entry
---@return string heading
---@return string? body
local function describe(entry)
  if entry.kind == 'message' then
    return entry.role, plain(entry.content)
  elseif entry.kind == 'toolCall' then
    return 'call: ' .. entry.name, indented(vim.json.encode(entry.input))
  elseif entry.kind == 'toolResult' then
    return entry.isError == true and 'error' or 'result', indented(plain(entry.content))
  elseif entry.kind == 'anchor' then
    return entry.anchorType, plain(entry.content)
  end
  return 'event: ' .. text.line(entry.name)
end

---@param session threadkeep.Session
---@param entries threadkeep.Entry[]
---@return string[] lines
---@return table<string, integer> rows The row of each entry's heading.
local function render(session, entries)
  local lines, rows = { '# ' .. text.title(session) }, {}
  for _, entry in ipairs(entries) do
    local heading, body = describe(entry)
    vim.list_extend(lines, { '', '## ' .. text.line(heading) .. (entry.excluded and ' (excluded)' or '') })
    rows[entry.id] = #lines
    if body then
      vim.list_extend(lines, vim.split('\n' .. body, '\r?\n'))
    end
  end
  return lines, rows
end

---@param session_id string
---@param callback fun(err: threadkeep.Error?, page: { lines: string[], rows: table<string, integer> }?)
local function fetch(session_id, callback)
  sidecar.request('session/get', { sessionId = session_id }, function(get_error, result)
    if get_error then
      return callback(get_error)
    end
    sidecar.collect('session/entries', { sessionId = session_id }, function(err, branch)
      if err then
        return callback(err)
      end
      local lines, rows = render(result.session, branch.entries)
      callback(nil, { lines = lines, rows = rows })
    end)
  end)
end

---@param buffer integer
---@param lines string[]
local function fill(buffer, lines)
  vim.bo[buffer].modifiable = true
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, lines)
  vim.bo[buffer].modifiable = false
end

---Reloads the buffer when its session changes. Changes that arrive during a reload share the next one.
---@param buffer integer
---@param session_id string
local function follow(buffer, session_id)
  local loading, stale = false, false
  local function reload()
    loading, stale = true, false
    fetch(session_id, function(err, page)
      loading = false
      if not vim.api.nvim_buf_is_loaded(buffer) then
        return
      elseif page then
        fill(buffer, page.lines)
      elseif err and err.data.kind == 'notFound' then
        fill(buffer, { 'This session has been removed.' })
      end
      if stale then
        reload()
      end
    end)
  end
  vim.api.nvim_create_autocmd('User', {
    pattern = 'ThreadkeepChanged',
    callback = function(event)
      -- Returning true removes this handler.
      if not vim.api.nvim_buf_is_loaded(buffer) then
        return true
      end
      stale = stale or sidecar.concerns(event.data, session_id)
      if stale and not loading then
        reload()
      end
    end,
  })
end

---@param session_id string
---@return integer
local function buffer_for(session_id)
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    if vim.b[buffer].threadkeep_session == session_id then
      return buffer
    end
  end
  local buffer = vim.api.nvim_create_buf(false, true)
  -- A transcript is other people's text, and must not set options.
  vim.bo[buffer].modeline = false
  vim.bo[buffer].bufhidden = 'wipe'
  vim.bo[buffer].undolevels = -1
  vim.b[buffer].threadkeep_session = session_id
  vim.api.nvim_buf_set_name(buffer, 'threadkeep://' .. vim.uri_encode(session_id))
  follow(buffer, session_id)
  return buffer
end

---Shows a session in a split, without switching to it.
---@param session_id string
---@param entry_id string? The entry to put the cursor on.
function M.open(session_id, entry_id)
  local function show(page)
    local buffer = buffer_for(session_id)
    fill(buffer, page.lines)
    vim.api.nvim_set_current_win(
      vim.fn.win_findbuf(buffer)[1] or vim.api.nvim_open_win(buffer, true, { split = 'below' })
    )
    vim.bo[buffer].filetype = 'markdown'
    vim.api.nvim_win_set_cursor(0, { page.rows[entry_id] or 1, 0 })
    if entry_id and not page.rows[entry_id] then
      ui.notify("That entry is not on the session's active branch.", vim.log.levels.WARN)
    end
  end
  fetch(session_id, ui.or_report(show))
end

return M
