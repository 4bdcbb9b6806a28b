local t = require('tests.support')

local tests = {}

tests['a transcript shows each kind of entry, and follows changes'] = function()
  local blocks =
    { { type = 'thinking', text = 'Hm' }, { type = 'text', text = 'a\r\nb\0c' }, { type = 'image', data = 'AA==' } }
  t.seed('s', nil, {
    { kind = 'message', role = 'assistant', content = blocks },
    { kind = 'toolCall', callId = 'c', name = 'grep', input = { pattern = 'cart' } },
    { kind = 'toolResult', callId = 'c', content = 'no\nmatch', isError = true },
    { kind = 'anchor', anchorType = 'handoff', content = 'So far' },
    { kind = 'event', name = 'saved' },
  })
  t.view('Threadkeep view s')
  local expected = '# s||## assistant||> Hm||a|b\0c||[image]||## call: grep||    pattern: cart||'
    .. '## error||    no|    match||## handoff||So far||## event: saved'
  t.equal(table.concat(t.lines(), '|'), expected)
  t.equal(vim.bo.modifiable, false)
  t.call('session/append', { sessionId = 's', entries = { t.prompt('More') } })
  t.eventually(function()
    return table.concat(t.lines(), '|') == expected .. '||## user||More'
  end)
  vim.cmd.quit()
  t.view('Threadkeep view s')
end

tests['a transcript shows a live turn, and follows its revisions'] = function()
  local function reply(content, partial)
    return { kind = 'message', role = 'assistant', id = 'r', content = content, partial = partial }
  end
  t.seed('s', nil, {
    { kind = 'toolCall', callId = 'c', name = 'rm', input = vim.empty_dict() },
    { kind = 'approval', callId = 'c' },
    { kind = 'approval', callId = 'c', decision = 'deny', reason = 'No\n## user' },
    { kind = 'approval', callId = 'c', decision = 'allow' },
    { kind = 'toolResult', callId = 'c', content = { type = 'text', gone = { 1, 2 } } },
    { kind = 'toolResult', callId = 'c', content = vim.empty_dict() },
    { kind = 'toolResult', callId = 'c', content = { { type = 'json', value = vim.NIL } } },
    reply({ { type = 'opaque', provider = 'anthropic', data = { secret = true } } }, true),
  })
  t.view('Threadkeep view s')
  local before = '# s||## call: rm||    {}||## approval asked: rm||## denied: rm||    No|    ## user||## allowed: rm||'
    .. '## result||    {"gone":[1,2],"type":"text"}||## result||    {}||## result||    null||'
  t.equal(table.concat(t.lines(), '|'), before .. '## assistant (unfinished)||[data that only anthropic reads]')
  local function revised_to(entry, shown)
    t.call_as_other('session/revise', { sessionId = 's', entryId = 'r', entry = entry })
    t.eventually(function()
      return table.concat(t.lines(), '|') == before .. shown
    end)
  end
  revised_to(reply('Do', true), '## assistant (unfinished)||Do')
  revised_to(reply('Done'), '## assistant||Done')
end

tests['a modeline in a transcript sets nothing'] = function()
  vim.o.modeline = true
  t.seed('s', nil, { t.prompt('vim: set textwidth=13 :') })
  t.view('Threadkeep view s')
  vim.cmd('autocmd User Probe :')
  vim.cmd('doautocmd User Probe')
  t.equal(vim.bo.textwidth, 0)
  -- The same text does take effect once modelines are on.
  vim.bo.modeline = true
  vim.cmd('doautocmd User Probe')
  t.equal(vim.bo.textwidth, 13)
end

local function numbered(first, last)
  local entries = {}
  for number = first, last do
    table.insert(entries, { kind = 'message', role = 'user', id = 'e' .. number, content = 'number ' .. number })
  end
  return entries
end

---The numbers of the entries in the buffer, which must have no gap.
local function loaded()
  local first, last
  for _, line in ipairs(t.lines()) do
    local number = tonumber(line:match('^number (%d+)$'))
    assert(not (number and last) or number == last + 1, line)
    first, last = first or number, number or last
  end
  return { first, last }
end

local function await_loaded(first, last)
  t.eventually(function()
    return vim.deep_equal(loaded(), { first, last })
  end)
end

---A script's moves raise no event by themselves.
local function move_to(number)
  assert(vim.fn.search('^number ' .. number .. '$', 'cw') > 0, 'it is not loaded')
  vim.api.nvim_exec_autocmds('CursorMoved', { buffer = 0 })
end

tests['a long transcript loads as the user moves, and stays bounded'] = function()
  t.seed('s', nil, numbered(1, 2500))
  t.view('Threadkeep view s')
  t.equal(loaded(), { 1, 200 })
  for last = 200, 2200, 200 do
    move_to(last)
    await_loaded(math.max(1, last - 1799), last + 200)
    t.equal(vim.fn.getline('.'), 'number ' .. last)
  end
  move_to(401)
  await_loaded(201, 2200)
  t.equal(vim.fn.getline('.'), 'number 401')
  vim.cmd.normal('G')
  await_loaded(2301, 2500)
  t.equal(vim.fn.getline('.'), 'number 2500')
  vim.cmd.normal('gg')
  await_loaded(1, 200)
  t.equal(vim.fn.line('.'), 1)
end

tests['the place stays through changes, and while the transcript is hidden'] = function()
  local entries = numbered(1, 1000)
  entries[450].partial = true
  t.seed('s', nil, entries)
  require('threadkeep').view('s', 'e500')
  await_loaded(400, 599)
  move_to(510)
  local row_on_screen = vim.fn.winline()
  entries[450].content, entries[450].partial = 'number 450\nand\nmore', nil
  t.call_as_other('session/revise', { sessionId = 's', entryId = 'e450', entry = entries[450] })
  t.eventually(function()
    return vim.list_contains(t.lines(), 'more')
  end)
  t.equal({ vim.fn.getline('.'), vim.fn.winline() }, { 'number 510', row_on_screen })

  vim.cmd.quit()
  t.call_as_other('session/patch', { sessionId = 's', title = 'New' })
  t.view('Threadkeep view s')
  t.eventually(function()
    return vim.fn.getline(1) == '# New'
  end)
  t.equal(vim.fn.getline('.'), 'number 510')
end

tests['a transcript follows a rewind past what is loaded, and a purge'] = function()
  t.seed('s', nil, numbered(1, 1000))
  require('threadkeep').view('s', 'e900')
  await_loaded(800, 999)
  t.call_as_other('session/rewind', { sessionId = 's', entryId = 'e3' })
  await_loaded(1, 3)
  require('threadkeep').view('s', 'e900')
  t.equal(t.message('WARN'), "That entry is not on the session's active branch.")
  t.call_as_other('session/delete', { sessionId = 's' })
  t.call_as_other('session/purge', { sessionId = 's' })
  t.eventually(function()
    return vim.deep_equal(t.lines(), { 'This session has been removed.' })
  end)
end

tests['a huge entry is cut short between characters, and Enter shows it whole'] = function()
  local huge = ('€'):rep(2000000)
  t.seed('s', nil, { t.prompt('before'), { kind = 'toolResult', callId = 'c', content = huge }, t.prompt('after') })
  t.view('Threadkeep view s')
  t.eventually(function()
    return vim.fn.getline('$') == 'after'
  end)
  t.equal(vim.fn.getline(9, 11), { '    ' .. ('€'):rep(682), '', '… cut short. Press Enter for all 6000 kB.' })
  vim.fn.cursor(11, 1)
  vim.cmd.normal(vim.keycode('<CR>'))
  t.eventually(function()
    return vim.fn.getline(1) == huge
  end)
end

tests['a transcript stays, and still follows, after :edit'] = function()
  t.seed('s', nil, numbered(1, 3))
  t.view('Threadkeep view s')
  move_to(2)
  vim.cmd.edit()
  -- Neovim's own Markdown plugin leaves a silenced error when it is loaded again.
  vim.v.errmsg = ''
  t.call_as_other('session/append', { sessionId = 's', entries = numbered(4, 4) })
  await_loaded(1, 4)
  t.equal({ vim.fn.getline('.'), vim.bo.modeline, vim.bo.modifiable }, { 'number 2', false, false })
end

tests['a transcript opens again after its buffer was deleted'] = function()
  t.seed('s', nil, { t.prompt('Hello') })
  for _, command in ipairs({ 'bdelete', 'bwipeout', 'quit' }) do
    t.view('Threadkeep view s')
    t.equal({ vim.fn.getline('$'), vim.bo.modeline }, { 'Hello', false })
    vim.cmd(command)
  end
end

return tests
