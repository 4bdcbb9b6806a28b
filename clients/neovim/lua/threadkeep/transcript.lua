-- A read-only buffer that shows a session's active branch, and follows its changes.

local render = require('threadkeep.markdown')
local sidecar = require('threadkeep.sidecar')
local ui = require('threadkeep.ui')

local M = {}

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
        ui.fill(buffer, page.lines)
      elseif err and err.data.kind == 'notFound' then
        ui.fill(buffer, { 'This session has been removed.' })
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
  local buffer = ui.text_buffer()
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
    ui.fill(buffer, page.lines)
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
