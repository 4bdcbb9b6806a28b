-- What lua-language-server knows of errors and results. It checks this file, and the tests show that the types are true.

local t = require('tests.support')

local tests = {}

---A call of this passes the check only with data that has been narrowed to the one kind.
---@param data threadkeep.ErrorDetails.invalidConfig
local function first_field(data)
  return data.problems[1].field
end

---@param entries threadkeep.Entry[]
local function count(entries)
  return #entries
end

tests["an error's kind narrows its data"] = function()
  ---@type threadkeep.Error
  local err = t.await(require('threadkeep').request, 'session/create', { config = t.config_with({ model = ' ' }) })
  local data, field = err.data, nil
  if data.kind == 'invalidConfig' then
    field = first_field(data)
  end
  t.equal(field, 'model')
end

tests['code for version 0.1.0 still checks'] = function()
  t.seed('s')
  ---@type threadkeep.SwitchResult
  local switched = t.call('session/switch', { sessionId = 's' })
  t.equal(count(switched.window.entries), 0)

  t.call('session/append', { sessionId = 's', entries = { t.prompt('one') } })
  ---@type threadkeep.Error
  local err =
    t.await(require('threadkeep').request, 'session/switch', { sessionId = 's', expectedHead = switched.session.head })
  ---@type threadkeep.ErrorData|{ kind: 'sidecarFailed'|'outcomeUnknown' }
  local data = err.data
  t.equal({ data.kind, err.data.head }, { 'conflict', t.call('session/get', { sessionId = 's' }).session.head })
end

return tests
