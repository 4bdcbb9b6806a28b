vim.api.nvim_create_user_command('Threadkeep', function(invocation)
  require('threadkeep.command').run(invocation.fargs, invocation.bang)
end, {
  nargs = '*',
  bang = true,
  desc = "Work with AI coding agents' sessions",
  complete = function(lead, line)
    return require('threadkeep.command').complete(lead, line)
  end,
})
