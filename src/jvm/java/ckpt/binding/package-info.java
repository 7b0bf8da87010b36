/** The part of the plugin's ABI that the Flink and Samza adapters use. It is not a public API. */
package ckpt.binding;
