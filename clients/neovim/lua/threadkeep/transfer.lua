-- Export and import, with their progress and their reports.

local config = require('threadkeep.config')
local sidecar = require('threadkeep.sidecar')
local text = require('threadkeep.text')
local ui = require('threadkeep.ui')

local FORMAT_BY_EXTENSION = { md = 'markdown', markdown = 'markdown', html = 'html', htm = 'html' }

local M = {}

---@type table<table, fun()>
local running = {}

---@param method threadkeep.Method
---@param params table
---@param callback threadkeep.Callback
local function run(method, params, callback)
  params.path = params.path and config.absolute(params.path)
  running[params] = sidecar.request(method, params, function(err, result)
    running[params] = nil
    callback(err, result)
  end, function(step)
    if step.percentage then
      vim.api.nvim_echo({ { ('%s: %d%%'):format(method, step.percentage) } }, false, {})
    end
  end)
end

---@param params table The params of `session/export`. Without a `format`, the path's extension chooses one.
function M.export(params)
  params.format = params.format or FORMAT_BY_EXTENSION[vim.fn.fnamemodify(params.path, ':e'):lower()]
  ---@param result threadkeep.ExportResult
  local function report(result)
    local lines = { 'Exported to ' .. text.line(result.files[1]) }
    for _, loss in ipairs(result.losses) do
      table.insert(lines, '- lost: ' .. text.line(loss))
    end
    for _, kind in ipairs(result.likelySecrets or {}) do
      table.insert(lines, '- holds a likely secret, which redact=true masks: ' .. text.line(kind.rule))
    end
    if type(result.resume) == 'table' then
      table.insert(lines, 'Resume it with: ' .. text.line(result.resume.shell))
    end
    ui.notify(table.concat(lines, '\n'))
  end
  run('session/export', params, ui.or_report(report))
end

---@param path string? Without it, the agents' own folders.
---@param format string?
function M.import(path, format)
  local params = path and { path = path, format = format } or { agent = format }
  run(path and 'session/import' or 'agent/import', params, function(err, result)
    -- A failed import carries its report too, since some sessions may have gone in.
    local report = err and err.data or result
    local counts, lines =
      {}, { err and text.line(err.message) or 'Imported ' .. text.line(params.path or 'from your agents') }
    for _, session in ipairs(report.sessions or {}) do
      counts[session.status] = (counts[session.status] or 0) + 1
    end
    for status, count in vim.spairs(counts) do
      table.insert(lines, ('- %d %s'):format(count, status))
    end
    for _, problem in ipairs(report.problems or {}) do
      table.insert(lines, '- ' .. text.problem(problem))
    end
    for _, skipped in ipairs(report.skipped or {}) do
      table.insert(lines, text.line(('- skipped %s: %s'):format(skipped.path, skipped.reason)))
    end
    ui.notify(table.concat(lines, '\n'), vim.log.levels[err and 'ERROR' or #report.problems > 0 and 'WARN' or 'INFO'])
  end)
end

---Takes in what was said in an agent that has just ended. Only a failure is worth a message.
---@param agent threadkeep.Format
function M.import_quietly(agent)
  sidecar.request('agent/import', { agent = agent }, ui.or_report(function() end))
end

---Stops the exports and imports that are running.
function M.cancel()
  for _, cancel in pairs(running) do
    cancel()
  end
end

return M
