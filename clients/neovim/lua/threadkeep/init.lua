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

---Sets the options. Calling it is optional. A running sidecar is stopped, so that they take effect.
---@param options threadkeep.Options?
function M.setup(options)
  sidecar.stop()
  config.options = options or {}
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

---@param callback threadkeep.Callback
---@param action fun(session_id: string)
local function with_active(callback, action)
  if sidecar.active then
    return action(sidecar.active.session.sessionId)
  end
  vim.schedule(function()
    callback({ message = 'No session is active. Create one, or switch to one.', data = { kind = 'notFound' } })
  end)
end

---Adds entries to the active session. If the sidecar dies meanwhile, they are sent again, and stored only once.
---@param entries threadkeep.Entry[]
---@param callback threadkeep.Callback? Without it, an error or a warning is shown to the user.
function M.append(entries, callback)
  callback = callback or ui.or_report(ui.show_warnings)
  with_active(callback, function(session_id)
    sidecar.request('session/append', { sessionId = session_id, entries = entries }, callback)
  end)
end

---Gives what a model gets on resume: the active session's entries, or with a `format`, that API's messages.
---@param format threadkeep.ApiFormat?
---@param callback fun(err: threadkeep.Error?, window: threadkeep.WindowResult?)
function M.window(format, callback)
  with_active(callback, function(session_id)
    sidecar.collect('session/window', { sessionId = session_id, format = format }, callback)
  end)
end

return M
