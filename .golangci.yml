version: "2"

run:
  allow-serial-runners: true
  build-tags: [kubernetes]

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, forbidigo, nilerr, nolintlint, revive, unconvert, usetesting, wastedassign]
  settings:
    errcheck:
      exclude-functions: ["(*toolrail/internal/testkit.Rig).Refused"]
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: context-as-argument
        - name: error-return
        - name: unreachable-code
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^os\.(Open|OpenFile|OpenRoot|Create|ReadFile|WriteFile|ReadDir|Remove|RemoveAll|Rename)$
          msg: a tool reaches files through tool.Env
        - pattern: ^(net\.(Dial|DialTimeout|Dialer)|http\.(Get|Post|Head|PostForm|DefaultClient|DefaultTransport))$
          msg: a tool reaches the network through tool.Env
    # Imports run downward only: see docs/architecture.md.
    depguard:
      rules:
        tool:
          files: ["**/tool/*.go", "!$test"]
          deny: [{pkg: toolrail/internal, desc: tool is all that an author imports}]
        below-app:
          files: ["**/internal/**", "!**/internal/{cli,app,testkit}/**", "!$test"]
          deny:
            - {pkg: toolrail/internal/app, desc: imports run downward}
            - {pkg: toolrail/internal/cli, desc: imports run downward}
        below-doors:
          files: ["**/internal/**", "!**/internal/{cli,app,testkit,server}/**", "!$test"]
          deny:
            - {pkg: toolrail/internal/server, desc: imports run downward}
            - {pkg: toolrail/internal/gate$, desc: only a door calls the gate; a tool has tool.Env}
        foundations:
          files: ["**/internal/{audit,conf,egress,identity,secret,store,text,wih,wire,workspace}/**", "!$test"]
          deny:
            - {pkg: toolrail/internal/gate, desc: imports run downward}
            - {pkg: toolrail/internal/registry, desc: imports run downward}
            - {pkg: toolrail/internal/belt, desc: imports run downward}
            - {pkg: toolrail/internal/source, desc: imports run downward}
        belt:
          files: ["**/internal/belt/**", "!$test"]
          deny: [{pkg: os/exec, desc: a tool starts processes through the sandbox}]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path-except: ^internal/belt/}
      - {linters: [forbidigo], path: _test\.go$}

formatters:
  enable: [gofmt]
