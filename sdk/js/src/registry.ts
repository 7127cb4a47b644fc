import { type Answer, type CallOptions, Client, type Kind, type Safety, ToolrailError, unwrap } from "./client.js";

export interface CallContext extends CallOptions {
  /** Yours to choose. It is passed on to the tool. */
  callId?: string;
}

/** A tool that runs in this process. */
export interface Tool<Input = any, Output = unknown> {
  name: string;
  description: string;
  /** JSON Schema. Toolrail checks the arguments against it. */
  input_schema?: object;
  /** Refuses arguments that the schema does not declare, at any depth. */
  strict?: boolean;
  /** Defaults to write. */
  kind?: Kind;
  /** Defaults to caution. */
  safety_level?: Safety;
  execute(input: Input, context: CallContext): Output | Promise<Output>;
}

/** A tool whose every call passes Toolrail's schema check, policy, approvals and audit. */
export interface GovernedTool extends Omit<Tool, "execute"> {
  execute(input?: object, context?: CallContext): Promise<any>;
}

const defaultTimeout = 30;

/** Holds tools of your own. They run here, and Toolrail decides whether they may. */
export class ToolRegistry {
  protected readonly tools = new Map<string, GovernedTool>();

  constructor(protected readonly client = new Client()) {}

  /** Adds a tool, and returns the function that removes it. */
  registerTool<Input, Output>(tool: Tool<Input, Output>, { strict = tool.strict }: Pick<Tool, "strict"> = {}): () => void {
    if (!tool.name || typeof tool.execute !== "function") throw new TypeError("a tool needs a name and an execute function");
    if (this.tools.has(tool.name)) throw new TypeError(`a tool named ${tool.name} is registered already`);
    const governed = { ...tool, strict, execute: (input = {}, context = {}) => this.#run(tool, strict, input, context) };
    this.tools.set(tool.name, governed);
    return () => void (this.tools.get(tool.name) === governed && this.tools.delete(tool.name));
  }

  getTool(name: string): GovernedTool | undefined {
    return this.tools.get(name);
  }

  listTools(): GovernedTool[] {
    return [...this.tools.values()];
  }

  /** Calls a tool by name, and returns its result or throws a {@link ToolrailError}. */
  async execute(name: string, input: object = {}, context: CallContext = {}): Promise<any> {
    const tool = this.getTool(name);
    if (!tool) throw new ToolrailError({ success: false, code: "unknown_tool", error: `no tool is registered as ${name}` });
    return tool.execute(input, context);
  }

  async #run(tool: Tool, strict: boolean | undefined, input: object, context: CallContext): Promise<unknown> {
    const { name, input_schema, kind, safety_level } = tool;
    const { timeout = defaultTimeout } = context;
    const call = { tool: name, args: input, input_schema, strict, kind, safety_level, timeout };
    const permit = await this.client.request<{ ticket: string; args: object }>("POST", "/api/v1/tools/authorize", call, context.signal);
    unwrap(permit);
    const complete = (outcome: object) => this.client.request<Answer>("POST", "/api/v1/tools/complete", { ticket: permit.ticket, ...outcome });

    const clock = new AbortController();
    const timer = setTimeout(() => clock.abort(new Error(`${name} did not finish within ${timeout} s`)), timeout * 1000);
    const signal = AbortSignal.any([clock.signal, ...(context.signal ? [context.signal] : [])]);
    let result: any;
    try {
      result = await Promise.race([tool.execute(permit.args, { ...context, signal }), aborted(signal)]);
      JSON.stringify(result); // What cannot be recorded is the tool's failure.
    } catch (cause) {
      const error = (cause instanceof Error && cause.message) || String(cause) || "the tool failed";
      await complete({ error });
      const code = signal.aborted ? (context.signal?.aborted ? "cancelled" : "timeout") : "failed";
      throw cause instanceof ToolrailError ? cause : new ToolrailError({ success: false, code, error }, { cause });
    } finally {
      clearTimeout(timer);
    }
    if (result?.success !== false) return unwrap(await complete({ result }));
    await complete({ error: String(result.error || "the tool failed") });
    return result;
  }
}

function aborted(signal: AbortSignal): Promise<never> {
  return new Promise((_, reject) => (signal.aborted ? reject(signal.reason) : signal.addEventListener("abort", () => reject(signal.reason))));
}

/** A registry that also has every tool of the Toolrail itself. */
export class NativeToolBelt extends ToolRegistry {
  readonly #remote = new Map<string, GovernedTool>();

  /** Reads Toolrail's catalogue, for `getTool` and `listTools`. `execute` works without it. */
  async load(): Promise<this> {
    const catalogue = await this.client.tools();
    this.#remote.clear();
    for (const { id, description, parameters, kind, safety_level } of catalogue) {
      const execute = (input = {}, context = {}) => this.client.call(id, input, context);
      this.#remote.set(id, { name: id, description, input_schema: parameters, kind, safety_level, execute });
    }
    return this;
  }

  override getTool(name: string): GovernedTool | undefined {
    return this.tools.get(name) ?? this.#remote.get(name);
  }

  override listTools(): GovernedTool[] {
    return [...new Map([...this.#remote, ...this.tools]).values()];
  }

  override execute(name: string, input: object = {}, context: CallContext = {}): Promise<any> {
    return this.getTool(name)?.execute(input, context) ?? this.client.call(name, input, context);
  }
}
