-- The plugin as a user gets it: its help, its binary and its health check.

local t = require('tests.support')

local tests = {}

---Puts a copy of the plugin in the place of the link, so that a test can write into its folder.
local function copy_plugin()
  local link = vim.fn.expand('~/.local/share/nvim/site/pack/local/start/threadkeep')
  local original = assert(vim.uv.fs_realpath(link))
  vim.fn.delete(link)
  t.equal(vim.system({ 'cp', '-R', original, link }):wait().code, 0)
  return link
end

local function read(path)
  return table.concat(vim.fn.readfile(t.plugin_folder() .. path), '\n')
end

tests['the help has a tag for each command, function and link'] = function()
  local folder = copy_plugin()
  vim.cmd(assert(read('/README.md'):match("%-c '(helptags .-)'")))
  local tags = { 'threadkeep', ':Threadkeep' }
  for _, name in ipairs(vim.fn.getcompletion('Threadkeep ', 'cmdline')) do
    table.insert(tags, ':Threadkeep-' .. name)
  end
  for name in pairs(require('threadkeep')) do
    table.insert(tags, ('threadkeep.%s()'):format(name))
  end
  for _, tag in ipairs(tags) do
    vim.cmd.help(tag)
    t.equal(vim.api.nvim_buf_get_name(0), folder .. '/doc/threadkeep.txt')
    t.contains(vim.fn.getline('.'), '*' .. tag .. '*')
  end
  for link in read('/doc/threadkeep.txt'):gmatch('|(%S-)|') do
    vim.cmd.help(link)
    t.contains(vim.fn.getline('.'), '*' .. link .. '*')
  end
end

tests["the help's example runs"] = function()
  assert(loadstring(read('/doc/threadkeep.txt'):match('>lua\n(.-)\n<')))()
  vim.cmd('Threadkeep create Cart')
  t.equal({ t.message(), t.message() }, { 'Switched to Cart', 'gpt-5 gets 0 messages' })
  t.contains(vim.api.nvim_eval_statusline(vim.o.statusline, {}).str, 'Cart (gpt-5)')
end

tests['the binary is the option, the variable, the bundled one, or else an installed one'] = function()
  local home, real, bundled = vim.fn.getcwd(), vim.env.THREADKEEP_BIN, copy_plugin() .. '/bin/threadkeep'
  local function found_after_adding(path)
    vim.fn.mkdir(vim.fs.dirname(path), 'p')
    assert(vim.uv.fs_symlink(real, path))
    t.equal(require('threadkeep.config').find_binary(), path)
  end
  vim.env.THREADKEEP_BIN, vim.env.PATH = '', home .. '/path'
  found_after_adding(home .. '/.cargo/bin/threadkeep')
  found_after_adding(home .. '/path/threadkeep')
  found_after_adding(bundled)
  t.equal(t.call('session/list').sessions, {})
  vim.env.THREADKEEP_BIN = home .. '/variable'
  found_after_adding(home .. '/variable')
  require('threadkeep').setup({ binary = home .. '/option' })
  found_after_adding(home .. '/option')
end

local function health()
  vim.cmd('checkhealth threadkeep')
  t.eventually(function()
    return vim.bo.filetype == 'checkhealth'
  end)
  return table.concat(t.lines(), '\n')
end

tests['checkhealth names the database'] = function()
  t.seed('s')
  t.contains(health(), 'sessions.db (sessions: 1)')
end

tests['checkhealth says how to install a missing binary'] = function()
  vim.env.THREADKEEP_BIN = nil
  vim.env.PATH = vim.fn.getcwd()
  t.contains(health(), 'threadkeep-binary')
end

return tests
