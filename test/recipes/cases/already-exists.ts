import type { RecipeCase } from '../recipe.ts';

function buildCase(scenario: string, existingId: string | undefined): RecipeCase {
  const contactId = existingId ?? 'c_new';
  return {
    file: 'already-exists',
    scenario,
    schema: 'CREATE TABLE subscriptions (contact_id text PRIMARY KEY)',
    services: { crm: {} },
    mockServices({ services: { crm }, effects }) {
      if (existingId) effects.set(existingId, 'contact');
      crm!.on('/contacts', () => {
        if (existingId) return { status: 409, body: { existingId } };
        effects.set(contactId, 'contact');
        return { status: 201, body: { id: contactId } };
      });
      crm!.on(`/contacts/${contactId}`, () => ({ status: effects.delete(contactId) ? 204 : 404 }));
    },
    async verify(_result, { sql, effects }) {
      expect(await sql('SELECT * FROM subscriptions')).toEqual([{ contact_id: contactId }]);
      expect([...effects.keys()]).toEqual([contactId]);
    },
  };
}

export default [buildCase('a new contact', undefined), buildCase('an existing contact', 'c_old')];
