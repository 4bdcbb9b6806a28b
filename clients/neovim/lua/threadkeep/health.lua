-- :checkhealth threadkeep

local config = require('threadkeep.config')
local sidecar = require('threadkeep.sidecar')
local ui = require('threadkeep.ui')

local M = {}

function M.check()
  vim.health.start('Threadkeep')
  if vim.fn.has('nvim-0.11') == 0 then
    return vim.health.error('Neovim 0.11 or later is needed.')
  end
  local binary, problem = config.find_binary()
  if not binary then
    return vim.health.error(tostring(problem))
  end
  vim.health.ok('Binary: ' .. binary)

  local err, space
  sidecar.request('store/space', nil, function(...)
    err, space = ...
  end)
  vim.wait(10000, function()
    return err ~= nil or space ~= nil
  end)
  if not space then
    return vim.health.error(err and ui.explain(err) or 'The sidecar did not answer within ten seconds.')
  end
  vim.health.ok(('Version %s, protocol %d'):format(sidecar.info.serverInfo.version, sidecar.info.protocolVersion))
  vim.health.ok(('Database: %s (sessions: %d)'):format(space.path, space.sessionCount))
end

return M
