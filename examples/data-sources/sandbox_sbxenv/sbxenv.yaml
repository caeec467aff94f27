schemaVersion: "1"
agent: shell
args:
  mode:
    default: development
    enum: [development, production]
workspace: ./app
env:
  APP_MODE: ${{ env.args.mode }}
lifecycle:
  postCreate:
    - command: echo "This is for the host, and the provider never runs it."
