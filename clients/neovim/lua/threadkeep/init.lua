-- The API for users' configs and for chat plugins. Callbacks get an error or a result, on the main loop.

local config = require('threadkeep.config')
local sidecar = require('threadkeep.sidecar')
local text = require('threadkeep.text')
local ui = require('threadkeep.ui')

local M = {}

M.request = sidecar.request
M.collect = sidecar.collect
M.stop = sidecar.stop
M.switch = require('threadkeep.switch')
M.resume = require('threadkeep.resume')
M.view = require('threadkeep.transcript').open

---Adds to the options of earlier calls. A running sidecar is stopped if the new ones concern it.
---@param options threadkeep.Options?
function M.setup(options)
  local before = config.options
  config.add(options or {})
  for _, name in ipairs({ 'binary', 'db', 'host' }) do
    if not vim.deep_equal(before[name], config.options[name]) then
      return sidecar.stop()
    end
  end
end

---@return threadkeep.Active?
function M.active()
  return sidecar.active and vim.deepcopy(sidecar.active)
end

---The active session's title and model, with `%` escaped for 'statusline'. It makes no call.
---@return string
function M.statusline()
  local active = sidecar.active
  if not active then
    return ''
  end
  return (('%s (%s)'):format(text.title(active.session), text.line(active.config.model)):gsub('%%', '%%%%'))
end

---@param session_id string? By default, the active session.
---@param callback threadkeep.Callback
---@param action fun(session_id: string)
local function with_session(session_id, callback, action)
  session_id = session_id or sidecar.active_id()
  if session_id then
    return action(session_id)
  end
  vim.schedule(function()
    callback({ message = 'No session is active. Create one, or switch to one.', data = { kind = 'notFound' } })
  end)
end

---Adds entries to a session. If the sidecar dies meanwhile, they are sent again, and stored only once.
---@param entries threadkeep.Entry[]
---@param callback threadkeep.Callback? Without it, an error or a warning is shown to the user.
---@param session_id string? By default, the active one. Name it for a reply: the user may have switched since.
function M.append(entries, callback, session_id)
  callback = callback or ui.or_report(ui.show_warnings)
  with_session(session_id, callback, function(chosen)
    sidecar.request('session/append', { sessionId = chosen, entries = entries }, callback)
  end)
end

---Gives what a model gets on resume: a session's entries, or with a `format`, that API's messages.
---@param format threadkeep.ApiFormat?
---@param callback fun(err: threadkeep.Error?, window: threadkeep.WindowResult?)
---@param session_id string? By default, the active one.
function M.window(format, callback, session_id)
  with_session(session_id, callback, function(chosen)
    sidecar.collect('session/window', { sessionId = chosen, format = format }, callback)
  end)
end

return M
