-- A read-only buffer that shows a session's active branch. It loads more as the user moves, and follows changes.

local Page = require('threadkeep.page')
local markdown = require('threadkeep.markdown')
local sidecar = require('threadkeep.sidecar')
local stretches = require('threadkeep.stretch')
local ui = require('threadkeep.ui')

-- A window that comes this close to an end of what is loaded gets the next page.
local MARGIN_ROWS = 100

local M = {}

---@class threadkeep.Jump
---@field place table Where to read, as in `stretch.at`.
---@field arrive fun() Moves the cursor, once that is drawn.

---@type threadkeep.Jump
local TO_START = {
  place = {},
  arrive = function()
    vim.cmd('normal! gg')
  end,
}

---@type threadkeep.Jump
local TO_END = {
  place = { fromEnd = true },
  arrive = function()
    vim.cmd('normal! G')
  end,
}

---@class threadkeep.Transcript
---@field session threadkeep.Session
---@field source threadkeep.Source
---@field page threadkeep.Page
---@field mark threadkeep.Mark?
---@field jump threadkeep.Jump? Where the user wants to go.
---@field is_stale boolean Whether the session has changed since it was read.
---@field is_loading boolean

---@type table<string, threadkeep.Transcript> By the session's id.
local transcripts = {}

---@param transcript threadkeep.Transcript
---@return integer? window The current one if it shows the transcript, or else any that does.
local function window_of(transcript)
  local buffer = transcript.page.buffer
  return vim.api.nvim_get_current_buf() == buffer and vim.api.nvim_get_current_win() or vim.fn.win_findbuf(buffer)[1]
end

---@param transcript threadkeep.Transcript
---@param callback threadkeep.OnStretch
local function read_afresh(transcript, callback)
  sidecar.request('session/get', { sessionId = transcript.session.sessionId }, function(get_error, found)
    if get_error then
      return callback(get_error)
    end
    transcript.session = found.session
    stretches.afresh(transcript.source, transcript.page.stretch, callback)
  end)
end

---Does the most urgent read that the transcript needs, and then the next. Only one runs at a time.
---@param transcript threadkeep.Transcript
local function update(transcript)
  local page, jump, window = transcript.page, transcript.jump, window_of(transcript)
  if transcript.is_loading or not window then
    return
  end

  ---@type threadkeep.OnStretch
  local function show(err, stretch)
    transcript.is_loading = false
    if not vim.api.nvim_buf_is_loaded(page.buffer) then
      return
    elseif stretch then
      page:draw(transcript.session, stretch, transcript.mark)
      if jump and window_of(transcript) then
        vim.api.nvim_win_call(window_of(transcript) or 0, jump.arrive)
      end
    elseif err and err.data.kind ~= 'conflict' and err.data.kind ~= 'notFound' then
      return ui.notify(ui.explain(err), vim.log.levels.ERROR)
    elseif jump and not jump.place.around then
      return page:clear('This session has been removed.')
    else
      -- The entry to read from has left the active branch, as after a rewind.
      if jump then
        ui.notify("That entry is not on the session's active branch.", vim.log.levels.WARN)
      end
      transcript.jump = transcript.jump or TO_END
    end
    update(transcript)
  end

  transcript.is_loading, transcript.jump = true, nil
  local row = vim.api.nvim_win_get_cursor(window)[1]
  local reach = MARGIN_ROWS + vim.api.nvim_win_get_height(window)
  if jump then
    stretches.at(transcript.source, jump.place, show)
  elseif transcript.is_stale then
    transcript.is_stale = false
    read_afresh(transcript, show)
  elseif page.stretch.has_later and row + reach > vim.api.nvim_buf_line_count(page.buffer) then
    stretches.with_later(transcript.source, page.stretch, show)
  elseif page.stretch.has_earlier and row < reach then
    stretches.with_earlier(transcript.source, page.stretch, show)
  else
    transcript.is_loading = false
  end
end

---@param transcript threadkeep.Transcript
local function show_whole_entry(transcript)
  local entry_id = transcript.page:entry_at(vim.fn.line('.'))
  local function show(result)
    ui.show_text(markdown.body(result.entries[1]))
  end
  if entry_id then
    local params = { sessionId = transcript.session.sessionId, around = entry_id, limit = 1 }
    sidecar.request('session/entries', params, ui.or_report(show))
  end
end

---`gg` and `G` go to the session's ends, and not to those of what is loaded. With a count they are Neovim's own.
---@param transcript threadkeep.Transcript
local function map_keys(transcript)
  local buffer = transcript.page.buffer
  local function map_jump(keys, is_unloaded, jump, description)
    vim.keymap.set('n', keys, function()
      if vim.v.count > 0 or not transcript.page.stretch[is_unloaded] then
        return vim.cmd('normal! ' .. (vim.v.count > 0 and vim.v.count or '') .. keys)
      end
      transcript.jump = jump
      update(transcript)
    end, { buffer = buffer, desc = description })
  end
  map_jump('gg', 'has_earlier', TO_START, 'Go to the first entry')
  map_jump('G', 'has_later', TO_END, 'Go to the last entry')
  vim.keymap.set('n', '<CR>', function()
    show_whole_entry(transcript)
  end, { buffer = buffer, desc = 'Show the whole entry' })
end

---@param transcript threadkeep.Transcript
local function follow(transcript)
  local buffer, session_id = transcript.page.buffer, transcript.session.sessionId
  local group = vim.api.nvim_create_augroup('threadkeep.transcript.' .. buffer, {})
  vim.api.nvim_create_autocmd('User', {
    group = group,
    pattern = 'ThreadkeepChanged',
    callback = function(event)
      if sidecar.concerns(event.data, session_id) then
        transcript.is_stale = true
        update(transcript)
      end
    end,
  })
  vim.api.nvim_create_autocmd({ 'CursorMoved', 'BufWinEnter' }, {
    group = group,
    buffer = buffer,
    callback = function()
      update(transcript)
    end,
  })
  vim.api.nvim_create_autocmd('BufReadCmd', {
    group = group,
    buffer = buffer,
    callback = function()
      transcript.page:refill()
      vim.bo[buffer].filetype = 'markdown'
    end,
  })
  vim.api.nvim_create_autocmd('BufUnload', {
    group = group,
    buffer = buffer,
    callback = vim.schedule_wrap(function()
      -- `:edit` unloads a buffer too, and loads it again.
      if vim.api.nvim_buf_is_loaded(buffer) or transcripts[session_id] ~= transcript then
        return
      end
      transcripts[session_id] = nil
      vim.api.nvim_del_augroup_by_id(group)
      -- An unloaded buffer would keep the name that the next transcript needs.
      if vim.api.nvim_buf_is_valid(buffer) then
        vim.api.nvim_buf_delete(buffer, { force = true })
      end
    end),
  })
end

---@param session threadkeep.Session
---@return threadkeep.Transcript
local function create(session)
  local buffer, tools = ui.text_buffer(), {}
  vim.bo[buffer].bufhidden = 'hide'
  vim.bo[buffer].modifiable = false
  vim.api.nvim_buf_set_name(buffer, 'threadkeep://' .. vim.uri_encode(session.sessionId))
  vim.b[buffer].threadkeep_session = session.sessionId
  local transcript =
    { session = session, page = Page.new(buffer), jump = TO_START, is_stale = false, is_loading = false }
  local function render(entry)
    return markdown.entry(entry, tools, transcript.mark)
  end
  transcript.source = { session_id = session.sessionId, render = render }
  map_keys(transcript)
  follow(transcript)
  return transcript
end

---Goes to the buffer's window. Without one, it takes that of the transcript that is being read, or else a split.
---@param buffer integer
local function enter(buffer)
  local window = vim.fn.win_findbuf(buffer)[1]
  if window then
    return vim.api.nvim_set_current_win(window)
  elseif not vim.b.threadkeep_session then
    vim.cmd('belowright split')
  end
  vim.cmd.buffer({ count = buffer })
  if vim.bo.filetype == '' then
    vim.bo.filetype = 'markdown'
  end
end

---Shows a session, without switching to it. One that was shown before opens where it was left.
---@param session_id string
---@param entry_id string? The entry to go to and mark.
---@param word string? Text in that entry to bring into view.
function M.open(session_id, entry_id, word)
  local function show(found)
    local transcript = transcripts[session_id] or create(found.session)
    transcripts[session_id] = transcript
    if entry_id then
      local mark = { entry_id = entry_id, word = word }
      local function reveal()
        transcript.page:reveal(mark)
      end
      transcript.mark, transcript.jump = mark, { place = { around = entry_id }, arrive = reveal }
    end
    -- No changes are reported while the sidecar is stopped.
    transcript.is_stale = transcript.is_stale or transcript.session.head ~= found.session.head
    enter(transcript.page.buffer)
    update(transcript)
  end
  sidecar.request('session/get', { sessionId = session_id }, ui.or_report(show))
end

return M
