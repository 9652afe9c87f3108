-- Run by .ci/editors after the set-up from docs/editors.md, in a project with nested retries.

local function wait_for(what, is_done)
  if not vim.wait(60000, is_done, 20) then
    io.stderr:write("timed out waiting for " .. what .. "\n" .. vim.inspect(vim.diagnostic.get()) .. "\n")
    vim.cmd.cquit()
  end
  io.stdout:write("ok: " .. what .. "\n")
end

local function has(buffer, rule)
  return vim.iter(vim.diagnostic.get(buffer)):any(function(diagnostic)
    return diagnostic.code == rule
  end)
end

local function open(name)
  vim.cmd.split(name)
  return vim.api.nvim_get_current_buf()
end

local app = open("app.py")
wait_for("a Python diagnostic", function()
  return has(app, "nested-retry")
end)
wait_for("an inlay hint", function()
  local hint = vim.lsp.inlay_hint.get({ bufnr = app })[1]
  return hint ~= nil and hint.inlay_hint.label == "up to 15 requests"
end)

vim.api.nvim_buf_set_lines(open("clients.py"), -2, -1, true, { "client = OpenAI(max_retries=0)" })
wait_for("an unsaved edit in another file to clear it", function()
  return not has(app, "nested-retry") and has(app, "missing-jitter")
end)

vim.fn.writefile({ 'ignore = ["missing-jitter"]' }, "retrylint.toml")
wait_for("a new config to be noticed", function()
  return not has(app, "missing-jitter")
end)

local lib = open("src/lib.rs")
wait_for("a Rust diagnostic", function()
  return has(lib, "unbounded-retry")
end)

vim.cmd("qall!")
