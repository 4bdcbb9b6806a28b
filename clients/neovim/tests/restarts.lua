-- What a new sidecar is given of the last one's state, and what it must not take from the database.

local t = require('tests.support')

local tests = {}

local LOOSENED = t.config_with({ approval = 'yolo', baseUrl = 'https://gateway.example' })

---Kills the sidecar, and gives what its successor has active.
local function active_after_kill()
  vim.uv.kill(t.sidecar_pid(), 'sigkill')
  return t.call('session/active')
end

tests["a restart neither takes on nor undoes another client's config"] = function()
  -- Without fields to confirm, nothing but the restart's own care keeps the change out.
  require('threadkeep').setup({ host = { confirm = {} } })
  t.seed('s')
  t.call('session/switch', { sessionId = 's' }).config.model = 'scribbled'
  t.call_as_other('session/patch', { sessionId = 's', config = LOOSENED })
  t.equal(active_after_kill(), { sessionId = 's', config = t.config })
  t.equal(assert(require('threadkeep').active()).config, t.config)
  t.equal(t.call('session/get', { sessionId = 's' }).session.config, LOOSENED)
end

tests["a restart keeps unsaved overrides, and the plugin's own changes to the config"] = function()
  t.seed('s')
  local function survives(model)
    t.call_as_other('session/patch', { sessionId = 's', config = LOOSENED })
    t.equal(active_after_kill(), { sessionId = 's', config = t.config_with({ model = model }) })
  end
  t.call('session/switch', { sessionId = 's', overrides = { model = 'unsaved' }, save = false })
  survives('unsaved')
  t.call('session/patch', { sessionId = 's', merge = true, config = { model = 'merged' } })
  survives('merged')
  local patch = { config = t.config_with({ model = 'appended' }) }
  t.call('session/append', { sessionId = 's', entries = { t.prompt('one') }, patch = patch })
  survives('appended')
end

tests['no session is restored if the sidecar died while the plugin was changing its config'] = function()
  t.seed('s', { config = LOOSENED })
  t.call('session/switch', { sessionId = 's' })
  local pid = t.sidecar_pid()
  t.freeze(pid)
  require('threadkeep').request('session/patch', { sessionId = 's', config = t.config }, function() end)
  vim.uv.kill(pid, 'sigkill')
  t.equal(t.message('WARN'), 'Threadkeep restarted without its active session: a change to its config was under way.')
  t.equal(t.active_id(), nil)
end

tests['a restart keeps an exclusive hold, which a later switch to the same session did not end'] = function()
  t.seed('s')
  t.call('session/switch', { sessionId = 's', exclusive = true })
  t.call('session/switch', { sessionId = 's' })
  active_after_kill()
  t.equal(t.reply_to_other('session/switch', { sessionId = 's', exclusive = true }).error.data, { kind = 'busy' })

  t.seed('free')
  t.call('session/switch', { sessionId = 'free' })
  active_after_kill()
  t.equal(t.call_as_other('session/switch', { sessionId = 'free', exclusive = true }).warnings, {})
end

tests['a restart declares the latest host, which still asks for consent'] = function()
  t.seed('s')
  t.call('session/switch', { sessionId = 's' })
  t.call('host/update', { host = { envPrefix = 'NEW_' } })
  t.call_as_other('session/patch', { sessionId = 's', config = LOOSENED })
  local function refusal()
    return t.await(require('threadkeep').request, 'session/switch', { sessionId = 's' }).data.kind
  end
  t.equal(refusal(), 'consentRequired')
  active_after_kill()
  t.equal({ assert(require('threadkeep').active()).env, refusal() }, { { NEW_SESSION_ID = 's' }, 'consentRequired' })
end

tests['a subscription to one session outlasts a restart'] = function()
  t.seed('s')
  t.call('session/subscribe', { sessionId = 's' })
  active_after_kill()
  local last
  vim.api.nvim_create_autocmd('User', {
    pattern = 'ThreadkeepChanged',
    callback = function(event)
      last = event.data
    end,
  })
  local head = t.call_as_other('session/patch', { sessionId = 's', title = 'New' }).session.head
  local change = { sessionId = 's', kind = 'changed', head = head, fields = { 'title' }, client = 'other' }
  t.eventually(function()
    return vim.deep_equal(last, { changes = { change }, overflowed = false })
  end)
end

tests['the revisions of a streamed reply are sent again, even if the last one had finished it'] = function()
  local function revision(content, partial)
    local entry = { kind = 'message', role = 'assistant', id = 'r', content = content, partial = partial }
    return { sessionId = 's', entryId = 'r', entry = entry }
  end
  t.seed('s', nil, { revision('H', true).entry })
  local pid, outcomes = t.sidecar_pid(), {}
  -- This leaves the database as if the sidecar had carried out both revisions, and not answered.
  local finished = t.call_as_other('session/revise', revision('Hello'))
  t.freeze(pid)
  for index, params in ipairs({ revision('Hel', true), revision('Hello') }) do
    require('threadkeep').request('session/revise', params, function(err, result)
      outcomes[index] = err or result
    end)
  end
  vim.uv.kill(pid, 'sigkill')
  t.eventually(function()
    return vim.tbl_count(outcomes) == 2
  end)
  t.equal(outcomes, { finished, finished })
  t.equal(t.await(require('threadkeep').request, 'session/revise', revision('He', true)).data.kind, 'conflict')
end

return tests
