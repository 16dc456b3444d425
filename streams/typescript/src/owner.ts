// How a program shows a server on this machine that it runs as that server's owner.
//
// The key is never sent, since another user may be listening on the port. A token stands for it at
// one address, until that server stops. `memstream/owner.py` describes the exchange.

interface Builtins {
  "node:crypto": {
    createHmac(
      hash: string,
      key: string,
    ): { update(text: string): { digest(encoding: "hex"): string } };
  };
  "node:fs": { readFileSync(path: string, encoding: "ascii"): string };
  "node:os": { homedir(): string };
}

interface Process {
  env?: Record<string, string>;
  // Unlike an import, this does not trouble a bundler that builds for an edge runtime.
  getBuiltinModule?<Name extends keyof Builtins>(name: Name): Builtins[Name];
}

// Some edge runtimes have no `process`.
export const currentProcess = () => (globalThis as { process?: Process }).process;

/** Where this user's server is, unless they name another. */
export function localUrl(): string {
  const port = currentProcess()?.env?.MEMSTREAM_PORT ?? "";
  return `http://127.0.0.1:${/^\d+$/.test(port) ? port : 8700}`;
}

export interface Pass {
  /** By address, since `localhost` also stands for ::1, where someone else may listen. */
  url: string;
  token: string;
}

/** The answer to a refusal that named a run, if the server is local and this user has a key. */
export function passFor(url: string, run: string | null): Pass | undefined {
  const port = /^http:\/\/(?:127\.0\.0\.1|localhost):(\d+)$/i.exec(url)?.[1];
  const node = currentProcess();
  if (!(run && port && node?.getBuiltinModule)) return undefined;
  let key: string;
  try {
    const named = node.env?.XDG_DATA_HOME;
    const folder = named?.startsWith("/")
      ? named
      : `${node.getBuiltinModule("node:os").homedir()}/.local/share`;
    key = node.getBuiltinModule("node:fs").readFileSync(`${folder}/memstream/key`, "ascii").trim();
  } catch {
    return undefined;
  }
  const address = `127.0.0.1:${port}`;
  const signer = node.getBuiltinModule("node:crypto").createHmac("sha256", key);
  const digits = signer.update(`client ${address} ${run}`).digest("hex");
  return { url: `http://${address}`, token: `msk_${digits.slice(0, 8)}_${digits.slice(8, 56)}` };
}
