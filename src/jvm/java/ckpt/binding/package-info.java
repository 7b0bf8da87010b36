/**
 * The plugin's ABI in Java, as far as the two adapters need it. It is theirs alone, and may change.
 */
package ckpt.binding;
