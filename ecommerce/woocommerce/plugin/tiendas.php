<?php
/**
 * Plugin Name: Tiendas
 * Description: Sells the stock of a chain's stores, through `ecommerce woocommerce`.
 * Version: 0.0.0
 * Requires PHP: 7.4
 * Requires Plugins: woocommerce
 * WC tested up to: 10.0
 * Text Domain: tiendas
 */

namespace Tiendas;

use Automattic\WooCommerce\Utilities\FeaturesUtil;

defined('ABSPATH') || exit;

// On a product, and on an order's item: the chain's name for it. Without it, WooCommerce counts it.
const LINK = '_tiendas_product';

add_action('before_woocommerce_init', function () {
    FeaturesUtil::declare_compatibility('custom_order_tables', __FILE__);
    FeaturesUtil::declare_compatibility('cart_checkout_blocks', __FILE__);
});

add_action('plugins_loaded', function () {
    if (function_exists('WC')) {
        foreach (['calls', 'settings', 'orders', 'stock', 'pickup', 'checkout', 'routes'] as $part) {
            require __DIR__ . "/$part.php";
        }
    }
});

add_filter('plugin_action_links_' . plugin_basename(__FILE__), function ($links) {
    $url = admin_url('admin.php?page=wc-settings&tab=integration&section=tiendas');
    return ['<a href="' . esc_url($url) . '">' . esc_html__('Settings', 'tiendas') . '</a>', ...array_values($links)];
});
