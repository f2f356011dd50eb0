import { MutationCache, QueryCache, QueryClient } from '@tanstack/react-query';
import { type Caller, KiwiFabricClient, KiwiFabricError } from '#client';

export type Scope = Caller['scopes'][number];

const API_KEY_STORAGE_KEY = 'kiwi.key';
const SIGN_OUT_REASON_STORAGE_KEY = 'kiwi.signOutReason';

/** Connects the tabs of this origin. A tab does not receive its own messages. */
const tabChannel = new BroadcastChannel('kiwi.session');
tabChannel.addEventListener('message', ({ data }: MessageEvent<'signed_out' | 'key_rejected'>) => {
  if (!hasSession()) return;
  if (data === 'signed_out') endSession('You signed out in another tab.');
  // This tab may have another key, so its own requests decide.
  else void refreshQueries();
});

/**
 * `signIn` sets `api` and `caller` before any page is shown. Signing out reloads the console, so no state outlives an
 * API key.
 */
export let api: KiwiFabricClient;
export let caller: Caller;
let hasSessionEnded = false;
let createClient: (team?: string) => KiwiFabricClient;

export const queryClient = new QueryClient({
  queryCache: new QueryCache({ onError: signOutIfRevoked }),
  mutationCache: new MutationCache({ onError: signOutIfRevoked }),
  // The SDK client retries, so React Query must not. `networkMode`: a server on localhost is reachable even when the
  // browser is offline.
  defaultOptions: { queries: { retry: false, networkMode: 'always' }, mutations: { networkMode: 'always' } },
});

export function getStoredKey(): string | null {
  return sessionStorage.getItem(API_KEY_STORAGE_KEY) ?? localStorage.getItem(API_KEY_STORAGE_KEY);
}

export async function signIn(key: string): Promise<void> {
  createClient = (team) => new KiwiFabricClient(location.origin, key, { retries: 1, team });
  const client = createClient();
  caller = await client.me();
  api = client;
}

export function storeKey(key: string, isPersistent: boolean): void {
  sessionStorage.removeItem(SIGN_OUT_REASON_STORAGE_KEY);
  (isPersistent ? localStorage : sessionStorage).setItem(API_KEY_STORAGE_KEY, key);
}

/** Signs out of every tab. */
export function signOut(): void {
  localStorage.removeItem(API_KEY_STORAGE_KEY);
  tabChannel.postMessage('signed_out');
  endSession('');
}

/** Returns why this tab was signed out, unless the user did so in this tab. */
export function getSignOutReason(): string | null {
  return sessionStorage.getItem(SIGN_OUT_REASON_STORAGE_KEY);
}

export function hasScope(scope: Scope): boolean {
  return caller.scopes.includes(scope) || caller.scopes.includes('admin');
}

/** Whether the key may change a definition or virtual table that it sees. */
export function mayChange({ ownerTeam }: { ownerTeam?: string }): boolean {
  return hasScope(ownerTeam === undefined ? 'admin' : 'define');
}

/** Returns the `team` parameter for a saga of `team`. Only a key that sees all teams needs one. */
export function getTeamParameter(team: string | undefined): string | undefined {
  return caller.team === null ? team : undefined;
}

/** Returns the `team` of the page's URL, which names the team of the saga that the page shows. */
export function getPageTeam(): string | undefined {
  return new URLSearchParams(location.search).get('team') ?? undefined;
}

/** Returns the client for a saga of `team`. */
export function getSagaApi(team = getPageTeam()): KiwiFabricClient {
  return getTeamParameter(team) ? createClient(team) : api;
}

/** Refetches all displayed data, after a mutation. */
export function refreshQueries(): Promise<void> {
  return queryClient.invalidateQueries();
}

export function signOutIfRevoked(error: Error): void {
  if (!hasSession() || !(error instanceof KiwiFabricError && error.code === 'UNAUTHENTICATED')) return;
  if (localStorage.getItem(API_KEY_STORAGE_KEY) === getStoredKey()) localStorage.removeItem(API_KEY_STORAGE_KEY);
  tabChannel.postMessage('key_rejected');
  endSession('You were signed out, because your key was revoked or has expired.');
}

function hasSession(): boolean {
  return !hasSessionEnded && (caller !== undefined || getStoredKey() !== null);
}

function endSession(reason: string): void {
  hasSessionEnded = true;
  sessionStorage.clear();
  sessionStorage.setItem(SIGN_OUT_REASON_STORAGE_KEY, reason);
  location.reload();
}
