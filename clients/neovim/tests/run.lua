-- Runs each test in a Neovim of its own, with a scratch home in which the plugin is installed as the README says.
-- An argument selects tests by a part of their name.

local plugin = vim.fs.dirname(vim.fs.dirname(vim.fs.abspath(arg[0])))
package.path = plugin .. '/?.lua;' .. package.path

local readme = table.concat(vim.fn.readfile(plugin .. '/README.md'), '\n')
local install = assert(readme:match('```sh\n(.-)nvim %-%-headless'))

local function run(suite, name)
  local home = vim.fn.tempname()
  vim.fn.mkdir(home, 'p')
  local env = { HOME = home, PATH = '/usr/bin:/bin', THREADKEEP_BIN = vim.env.THREADKEEP_BIN }
  local linked = vim.system({ 'sh', '-ec', install }, { cwd = plugin .. '/../..', env = env, clear_env = true }):wait()
  assert(linked.code == 0, linked.stderr)
  local script = ('lua package.path = %q; require("tests.support").run(%q, %q)'):format(package.path, suite, name)
  local command = { vim.v.progpath, '--headless', '-i', 'NONE', '-c', script, '-c', 'cquit' }
  return vim.system(command, { cwd = home, env = env, clear_env = true, timeout = 120000 }):wait()
end

local passed, failed = 0, 0
for _, topic in ipairs({ 'commands', 'finding', 'transcripts', 'agents', 'api', 'restarts', 'types', 'install' }) do
  local suite = 'tests.' .. topic
  for name in vim.spairs(require(suite)) do
    if name:find(arg[1] or '', 1, true) then
      local result = run(suite, name)
      if result.code == 0 and result.signal == 0 then
        passed = passed + 1
      else
        failed = failed + 1
        io.write(('FAILED: %s\n%s\n'):format(name, result.stderr))
      end
    end
  end
end
io.write(('%d passed, %d failed\n'):format(passed, failed))
vim.cmd.cquit({ count = (failed > 0 or passed == 0) and 1 or 0 })
