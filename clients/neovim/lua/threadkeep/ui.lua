-- Messages, pickers and read-only buffers.

local config = require('threadkeep.config')
local sidecar = require('threadkeep.sidecar')
local text = require('threadkeep.text')

local M = {}

---@param message string
---@param level integer?
function M.notify(message, level)
  vim.notify(message, level or vim.log.levels.INFO, { title = 'Threadkeep' })
end

---@param result { warnings: threadkeep.Warning[]? }
function M.show_warnings(result)
  for _, warning in ipairs(result.warnings or {}) do
    M.notify(text.line(warning.message), vim.log.levels.WARN)
  end
end

---Makes a callback that shows an error, and passes a result on.
---@param on_result fun(result: any)
---@return threadkeep.Callback
function M.or_report(on_result)
  return function(err, result)
    if err then
      M.notify(text.error(err), vim.log.levels.ERROR)
    else
      on_result(result)
    end
  end
end

---A scratch buffer for other people's text, which must not set options.
---@return integer
function M.text_buffer()
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.bo[buffer].modeline = false
  vim.bo[buffer].bufhidden = 'wipe'
  vim.bo[buffer].undolevels = -1
  return buffer
end

---Replaces a buffer's lines, and leaves it read-only.
---@param buffer integer
---@param lines string[]
function M.fill(buffer, lines)
  vim.bo[buffer].modifiable = true
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, lines)
  vim.bo[buffer].modifiable = false
end

---@generic T
---@param items T[]
---@param options { prompt: string, kind: string, format_item: fun(item: T): string }
---@param on_choice fun(item: T)
function M.pick(items, options, on_choice)
  if #items == 0 then
    return M.notify(options.prompt .. ': none found')
  end
  vim.ui.select(items, options, function(item)
    if item then
      on_choice(item)
    end
  end)
end

---@param session threadkeep.Session
---@return string
local function label(session)
  local parts = {
    text.title(session),
    text.line(type(session.config) == 'table' and session.config.model),
    session.updatedAt:sub(1, 10),
    text.line(session.cwd),
  }
  return vim
    .iter(parts)
    :filter(function(part)
      return part ~= ''
    end)
    :join(' · ')
end

---Passes on `session_id` if there is one, and else lets the user choose, last used first.
---@param session_id string?
---@param cwd string? Offers only this project's sessions.
---@param on_choice fun(session_id: string)
function M.with_session(session_id, cwd, on_choice)
  if session_id then
    return on_choice(session_id)
  end
  local function offer(list)
    M.pick(list.sessions, { prompt = 'Sessions', kind = 'threadkeep.session', format_item = label }, function(session)
      on_choice(session.sessionId)
    end)
  end
  sidecar.collect('session/list', { cwd = cwd and config.absolute(cwd), limit = 1000 }, M.or_report(offer))
end

return M
