-- Resuming a session in an agent, in a terminal. No shell is involved.

local restore = require('threadkeep.restore')
local sidecar = require('threadkeep.sidecar')
local text = require('threadkeep.text')
local transfer = require('threadkeep.transfer')
local ui = require('threadkeep.ui')

---@param command string[]
---@param ready threadkeep.ResumeResult
local function converse(command, ready)
  vim.cmd.tabnew()
  local terminal = vim.api.nvim_get_current_buf()
  local function on_exit(_, status)
    -- Neovim ends its jobs as it leaves, and no sidecar should start then.
    if vim.v.exiting ~= vim.NIL then
      return
    end
    transfer.import_quietly(ready.agent)
    if status ~= 0 and vim.api.nvim_buf_is_loaded(terminal) then
      -- In Terminal mode, the next key would close the buffer, and the agent's message with it.
      if vim.api.nvim_get_current_buf() == terminal then
        vim.cmd.stopinsert()
      end
      ui.notify(('%s ended with status %d.'):format(vim.fs.basename(command[1]), status), vim.log.levels.ERROR)
    end
  end
  vim.fn.jobstart(command, { term = true, cwd = tostring(ready.resume.cwd), env = ready.env, on_exit = on_exit })
  vim.cmd.startinsert()
end

---The last command is the agent's conversation. Those before it only prepare, and need no terminal.
---@param program string
---@param ready threadkeep.ResumeResult
---@param index integer
local function run(program, ready, index)
  local command = vim.deepcopy(ready.resume.commands[index])
  -- A command names the agent, or by its full path the sidecar, which on Windows starts a batch file safely.
  if vim.fs.basename(command[1]) == command[1] then
    command[1] = program
  end
  if index == #ready.resume.commands then
    return converse(command, ready)
  end
  local function go_on(done)
    if done.code == 0 then
      return run(program, ready, index + 1)
    end
    ui.notify(text.line(('%s failed: %s'):format(table.concat(command, ' '), done.stderr)), vim.log.levels.ERROR)
  end
  vim.system(command, { cwd = tostring(ready.resume.cwd), env = ready.env }, vim.schedule_wrap(go_on))
end

---@param agent threadkeep.AgentInfo
---@param params table
local function resume_in(agent, params)
  local program = agent.program
  if type(program) ~= 'string' then
    return ui.notify(('%s is not on PATH. Install it, then try again.'):format(agent.name), vim.log.levels.ERROR)
  end
  ---@param ready threadkeep.ResumeResult
  local function start(ready)
    for _, loss in ipairs(ready.notableLosses) do
      ui.notify('Changed on the way: ' .. text.line(loss))
    end
    for _, warning in ipairs(ready.warnings) do
      ui.notify(text.line(warning), vim.log.levels.WARN)
    end
    run(program, ready, 1)
  end
  restore('resume', vim.tbl_extend('force', params, { agent = agent.agent }), start)
end

---@param agent threadkeep.AgentInfo
---@return string
local function label(agent)
  return agent.name .. (agent.installed and '' or ' (not on PATH)')
end

---Without an `agent`, the user picks one.
---@param params table The params of `session/resume`.
return function(params)
  local function choose(list)
    local agents = vim.tbl_filter(function(agent)
      return agent.canResume and (params.agent or agent.agent) == agent.agent
    end, list.agents)
    if not params.agent then
      return ui.pick(agents, { prompt = 'Resume in', kind = 'threadkeep.agent', format_item = label }, function(agent)
        resume_in(agent, params)
      end)
    elseif #agents == 0 then
      local message = 'Nothing can be resumed in %s. Leave agent= out to pick one.'
      return ui.notify(message:format(text.line(params.agent)), vim.log.levels.ERROR)
    end
    resume_in(agents[1], params)
  end
  sidecar.request('agent/list', nil, ui.or_report(choose))
end
