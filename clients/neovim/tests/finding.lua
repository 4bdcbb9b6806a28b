local t = require('tests.support')

local tests = {}

local AT = '2026-03-01T10:00:00Z'

local function said(content)
  return { kind = 'message', role = 'user', content = content, at = AT }
end

local function call(name, input)
  return { kind = 'toolCall', callId = name, name = name, input = input, at = AT }
end

local function await_cursor_above(line)
  t.eventually(function()
    return vim.fn.getline(vim.fn.line('.') + 2) == line
  end)
end

---The text that is highlighted: a whole line, or a part of one.
local function marked()
  local namespace = vim.api.nvim_get_namespaces()['threadkeep.hit']
  return vim.tbl_map(function(mark)
    return vim.fn.getline(mark[2] + 1):sub(mark[3] + 1, mark[4].end_col)
  end, vim.api.nvim_buf_get_extmarks(0, namespace, 0, -1, { details = true }))
end

tests['search opens a long transcript at the match, and marks it'] = function()
  local filler = vim.fn['repeat']({ said('filler') }, 500)
  t.seed('s', nil, vim.iter({ filler, { said('🛒 the cart is empty') }, filler }):flatten():totable())
  vim.cmd('Threadkeep search why were the carts empty at checkout?')
  local picker = t.picker()
  t.equal(picker.labels, { 's · 2026-03-01 · user: 🛒 the cart is empty' })
  picker.choose(1)
  await_cursor_above('🛒 the cart is empty')
  t.equal(marked(), { '## user', 'cart' })
end

tests['a long title leaves room for the match'] = function()
  t.seed('s', { title = ('é'):rep(60) }, { said('cart') })
  vim.cmd('Threadkeep search cart')
  t.equal(t.picker().labels, { ('é'):rep(47) .. '… · 2026-03-01 · user: cart' })
end

tests['a match deep in a huge entry comes into view'] = function()
  local log = ('all is well\n'):rep(40000)
  t.seed('s', nil, { { kind = 'toolResult', callId = 'c', content = log .. 'segfault here\n' .. log } })
  vim.cmd('Threadkeep search segfault')
  t.picker().choose(1)
  t.eventually(function()
    return vim.fn.getline('.') == '    segfault here'
  end)
end

tests['search finds half a word and a part of a title, and can keep to one session'] = function()
  t.seed('one', nil, { said('the connection dropped') })
  t.seed('two', { title = 'Reconnecting' }, { said('it dropped again') })
  vim.cmd('Threadkeep search connec')
  t.equal(t.picker().labels, {
    ('Reconnecting · %s · in the title'):format(t.session('two').updatedAt:sub(1, 10)),
    'one · 2026-03-01 · user: the connection dropped',
  })
  t.view('Threadkeep view two')
  vim.cmd('Threadkeep! search dropped')
  t.equal(t.picker().labels, { 'Reconnecting · 2026-03-01 · user: it dropped again' })
end

tests["the sessions that changed the buffer's file open at the call"] = function()
  local shop = vim.fn.getcwd() .. '/shop'
  local edit = call('edit_file', { path = 'src/cart.ts', text = 'a\nb' })
  t.seed('writer', { cwd = shop }, { call('read_file', { path = 'src/cart.ts' }), edit })
  t.seed('reader', { cwd = shop }, { call('read_file', { path = shop .. '/src/cart.ts' }) })
  t.seed('stranger', { cwd = '/elsewhere' }, { call('write_file', { path = 'src/cart.ts' }) })
  vim.cmd('Threadkeep file')
  t.equal(t.message('ERROR'), 'This buffer has no file. Use :Threadkeep file PATH')
  vim.cmd.edit('shop/src/cart.ts')
  vim.cmd('Threadkeep file')
  local picker = t.picker()
  t.equal(picker.labels, { 'writer · 2026-03-01 · shop · changed', 'reader · 2026-03-01 · shop · read' })
  picker.choose(1)
  await_cursor_above('    path: src/cart.ts')
  t.equal({ marked()[1], vim.fn.getline(9, 12) }, {
    '## call: edit_file',
    { '    path: src/cart.ts', '    text:', '      a', '      b' },
  })

  vim.cmd('Threadkeep file src/cart.ts')
  picker = t.picker()
  t.equal({ picker.prompt, #picker.labels }, { 'Sessions that changed src/cart.ts in other folders', 3 })
  vim.cmd('Threadkeep file absent.ts')
  t.equal(t.message(), 'Sessions that changed absent.ts: none found')
end

return tests
